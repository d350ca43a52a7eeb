//! Joins orders to their customers, adds up each city's, and ranks the cities: three stages, one
//! memory budget and no file between them.
//!
//! The customers are lines of `ID CITY` and the orders lines of `ID CENTS`, in any order and of any
//! size. A row is one of the ten cities that spent most, and its cents.
//!
//! ```sh
//! printf 'ann oslo\nbo lima\ncy oslo\n' > customers
//! printf 'bo 700\nann 500\ncy 450\n' > orders
//! cargo run --release --example join_and_rank -- customers orders
//! ```

use std::cmp::Reverse;

use kway::{Destination, Engine, Error, Input, Job, JoinKind, Record, Result};

fn two_words(line: Record<'_>) -> Result<(&str, &str)> {
    let words = str::from_utf8(line.text())?.split_once(' ');
    words.ok_or_else(|| Error::task("a line has an id, a space and a value"))
}

fn main() -> Result<()> {
    let [_, customers, orders] = &std::env::args_os().collect::<Vec<_>>()[..] else {
        return Err(Error::usage("usage: join_and_rank CUSTOMERS ORDERS"));
    };
    let cities = Job::map(|line, out| {
        let (id, city) = two_words(line)?;
        out.emit(id, city)
    });
    let amounts = Job::map(|line, out| {
        let (id, cents) = two_words(line)?;
        out.emit(id, cents.parse::<u64>()?)
    });
    // A full join also has the orders of unknown customers, and the customers with no order.
    amounts
        .join(JoinKind::Full, Input::new([customers]), cities)
        .each_into(|_id, cents, city, out| out.emit(city.unwrap_or("unknown"), cents.unwrap_or(0)))
        .combine(|total, more| *total += more)
        .each_into(|city, cents, out| out.emit(Reverse(cents), city))
        .limit(10)
        .each(|Reverse(cents), city, out| out.write((city, cents)))
        .run(
            &Input::new([orders]),
            &Destination::stdout(),
            &Engine::new(),
        )?;
    Ok(())
}
