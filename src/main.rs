//! The `kway` command.

mod commands;
mod script;

fn main() -> std::process::ExitCode {
    commands::run()
}
