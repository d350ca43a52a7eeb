//! Links the command at a fixed address on Linux.
//!
//! Its libraries have 43,000 pointers that the loader would otherwise relocate at every start, which
//! takes a fifth of a small job's time and 1.4 MiB of its memory. The heap, the stacks and the system's
//! libraries still get random addresses. A program that uses the library is not affected.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let setting = |name| std::env::var(format!("CARGO_CFG_TARGET_{name}")).unwrap_or_default();
    if setting("OS") == "linux" && !setting("FEATURE").contains("crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
