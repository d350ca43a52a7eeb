//! Cuts each client's requests in an access log into visits, by secondary sort.
//!
//! The key is (client, time), and the reducer is called once for each client, with the times in
//! order. It holds one visit at a time, however busy the client. A row is the client, the visit's
//! start, its seconds and its requests.
//!
//! ```sh
//! cargo run --release --example sessions -- datasets/access.log
//! ```

use std::process::ExitCode;

use jiff::Timestamp;
use kway::{Error, Job, Output, Record, Result};

/// A longer silence ends a visit.
const TIMEOUT_SECONDS: i64 = 30 * 60;

/// From a line such as `192.0.2.1 - - [01/Mar/2026:14:05:09 +0000] "GET / HTTP/1.1" ...`.
fn client_and_time(line: Record<'_>) -> Option<(&[u8], i64)> {
    let stamp = line.split(|byte| b"[]".contains(byte)).nth(1)?;
    let time = Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", stamp).ok()?;
    Some((line.words().next()?, time.as_second()))
}

fn write_visits(client: &[u8], times: impl Iterator<Item = i64>, out: &mut Output) -> Result<()> {
    let mut times = times.peekable();
    while let Some(start) = times.next() {
        let (mut end, mut requests) = (start, 1u64);
        while let Some(time) = times.next_if(|time| time - end <= TIMEOUT_SECONDS) {
            (end, requests) = (time, requests + 1);
        }
        let stamp = Timestamp::from_second(start).map_err(Error::task)?;
        out.write((client, stamp.to_string(), end - start, requests))?;
    }
    Ok(())
}

fn main() -> ExitCode {
    kway::cli::run(
        Job::map(|line, out| match client_and_time(line) {
            Some(key) => out.emit(key, ()),
            None if line.trim_ascii().is_empty() => Ok(()),
            None => Err(Error::task("this is not a line of an access log")),
        })
        .reduce_grouped(|client, rows, out| write_visits(client, rows.map(|(time, ())| time), out)),
    )
}
