//! Uses `Sorter` alone, in a program with its own input and output: it sorts the lines of stdin by
//! length, longest first, in 32 MiB however many there are. Lines of one length keep their order.
//!
//! ```sh
//! cargo run --release --example external_sort < datasets/story.txt
//! ```

use std::cmp::Reverse;
use std::error::Error;
use std::io::{self, BufRead, BufWriter, Write};
use std::process::ExitCode;

use kway::{Engine, Sorter};

fn sort_by_length(mut input: impl BufRead, mut output: impl Write) -> Result<(), Box<dyn Error>> {
    let mut sorter = Sorter::<Reverse<usize>, Vec<u8>>::new(&Engine::new().memory(32 << 20))?;
    let mut line = Vec::new();
    while input.read_until(b'\n', &mut line)? > 0 {
        let text = line.strip_suffix(b"\n").unwrap_or(&line);
        sorter.push(Reverse(text.len()), text)?;
        line.clear();
    }

    let mut sorted = sorter.finish()?;
    // `sorted` is also an iterator, of owned records. `next_ref` saves their allocation.
    while let Some((_length, text)) = sorted.next_ref()? {
        output.write_all(text)?;
        output.write_all(b"\n")?;
    }
    Ok(output.flush()?)
}

fn main() -> ExitCode {
    let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match sort_by_length(io::stdin().lock(), BufWriter::new(io::stdout().lock())) {
        Err(error) if !error.downcast_ref().is_some_and(is_closed_pipe) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
        _ => ExitCode::SUCCESS,
    }
}
