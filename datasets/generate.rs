//! Writes seeded test data of any size to stdout. The same arguments give the same bytes.
//!
//! ```sh
//! cargo run --release --example generate -- access 2000 > access.log
//! ```
//!
//! Benchmark figures depend on these bytes, and so on the order in which a line draws its
//! random numbers.

use std::io::{self, Write};
use std::process::ExitCode;

use kway::{Error, Result, excerpt};

type WriteLine = fn(&mut Generator, &mut Line);

/// Each kind's name, what it is, and how to write a line of it.
const KINDS: [(&str, &str, WriteLine); 9] = [
    ("access", "a web server's combined log", Generator::access),
    ("app", "time-first logs of 16 hosts", Generator::app),
    ("syslog", "a traditional syslog", Generator::syslog),
    ("events", "TSV: user, time, amount, action", Generator::tsv),
    ("json", "events as JSON Lines", Generator::json),
    ("csv", "events as CSV with a header", Generator::csv),
    ("logfmt", "events as key=value pairs", Generator::logfmt),
    ("words", "text of a million words", Generator::words),
    ("tera", "100-byte lines with random keys", Generator::tera),
];

const AGENTS: &[&str] = &[
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148",
    "Mozilla/5.0 (X11; Linux x86_64; rv:127.0) Gecko/20100101 Firefox/127.0",
    "curl/8.5.0",
    "python-requests/2.32.3",
    "Go-http-client/2.0",
];
const STATUSES: &[&str] = &[
    "200", "200", "200", "304", "404", "301", "302", "403", "500", "503",
];
const METHODS: &[&str] = &["GET", "GET", "GET", "POST", "PUT", "DELETE"];
const SECTIONS: &[&str] = &[
    "api/v2/items",
    "static/img",
    "blog",
    "api/v2/users",
    "search",
    "docs",
];
const ACTIONS: &[&str] = &["view", "click", "scroll", "cart", "buy", "refund"];
const LEVELS: &[&str] = &["INFO", "INFO", "INFO", "DEBUG", "WARN", "ERROR"];
const PROGRAMS: &[&str] = &["sshd", "systemd", "cron", "nginx", "postfix/smtpd", "sudo"];

const VOCABULARY: u64 = 1_000_000;
const DAY: u64 = 86_400;
/// All times fall in the four weeks from 2026-03-01.
const FIRST_SECOND: u64 = 1_772_323_200;
const DAYS: u64 = 28;
/// Keeps the arithmetic on positions within 64 bits.
const MAX_MEGABYTES: u64 = 100_000_000;

/// SplitMix64.
struct Random(u64);

fn mix(mut z: u64) -> u64 {
    z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ (z >> 31)
}

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        mix(self.0)
    }

    fn below(&mut self, n: u64) -> u64 {
        ((u128::from(self.next()) * u128::from(n)) >> 64) as u64
    }

    /// A rank in `0..n` whose frequency falls off as 1/rank.
    fn zipf(&mut self, n: u64) -> u64 {
        let unit = (self.next() >> 11) as f64 / (1u64 << 53) as f64;
        ((n as f64 + 1.0).powf(unit) as u64 - 1).min(n - 1)
    }

    fn pick(&mut self, items: &[&'static str]) -> &'static str {
        items[self.zipf(items.len() as u64) as usize]
    }
}

/// Held inline, so that a million of them are one compact table.
#[derive(Clone, Copy)]
struct Word {
    letters: [u8; 15],
    len: u8,
}

impl Word {
    /// Frequent ranks get short words, as in natural text.
    fn new(rank: u64, seed: u64) -> Self {
        const LETTERS: &[u8; 32] = b"eeettaaooiinnsshhrrdlcumwfgypbvk";
        let mut random = Random(mix(rank ^ seed.rotate_left(32)));
        let len = 2 + (rank + 1).ilog2() as u8 / 3 + random.below(3) as u8;
        let letters = std::array::from_fn(|_| LETTERS[random.below(32) as usize]);
        Self { letters, len }
    }
}

/// Appends to the output. `write!` would take most of the time.
struct Line(Vec<u8>);

impl Line {
    #[inline]
    fn text(&mut self, text: &str) -> &mut Self {
        self.0.extend_from_slice(text.as_bytes());
        self
    }

    fn word(&mut self, word: Word) -> &mut Self {
        let end = self.0.len() + usize::from(word.len);
        self.0.extend_from_slice(&word.letters);
        self.0.truncate(end);
        self
    }

    fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.text(itoa::Buffer::new().format(number))
    }

    /// The last `N` digits of `number`, written with `digits`.
    #[inline]
    fn padded<const N: usize>(&mut self, digits: &[u8], mut number: u64) -> &mut Self {
        let mut text = [0; N];
        for digit in text.iter_mut().rev() {
            *digit = digits[(number % digits.len() as u64) as usize];
            number /= digits.len() as u64;
        }
        self.0.extend_from_slice(&text);
        self
    }

    fn day(&mut self, second: u64) -> &mut Self {
        self.padded::<2>(DECIMAL, day_of_month(second))
    }

    fn clock(&mut self, second: u64) -> &mut Self {
        self.padded::<2>(DECIMAL, second / 3600 % 24).text(":");
        self.padded::<2>(DECIMAL, second / 60 % 60).text(":");
        self.padded::<2>(DECIMAL, second % 60)
    }

    /// RFC 3339, up to the seconds.
    fn stamp(&mut self, second: u64) -> &mut Self {
        self.text("2026-03-").day(second).text("T").clock(second)
    }

    fn user(&mut self, user: u64) -> &mut Self {
        self.text("u").padded::<12>(HEX, user)
    }
}

const DECIMAL: &[u8] = b"0123456789";
const HEX: &[u8] = b"0123456789abcdef";
const UPPER_HEX: &[u8] = b"0123456789ABCDEF";

fn day_of_month(second: u64) -> u64 {
    1 + second / DAY % DAYS
}

struct Event {
    user: u64,
    /// Counted from [`FIRST_SECOND`].
    second: u64,
    amount: u64,
    action: &'static str,
}

struct Generator {
    random: Random,
    seed: u64,
    vocabulary: Vec<Word>,
    /// The bytes asked for, and the bytes and lines written so far.
    size: u64,
    written: u64,
    row: u64,
}

impl Generator {
    /// One of the `n` most frequent words.
    fn word(&mut self, n: u64) -> Word {
        self.vocabulary[self.random.zipf(n) as usize]
    }

    fn message(&mut self, line: &mut Line) {
        for _ in 0..4 + self.random.below(8) {
            line.text(" ").word(self.word(3000));
        }
    }

    fn event(&mut self) -> Event {
        Event {
            user: mix(self.random.below(self.size / 100) ^ self.seed) >> 16,
            second: self.random.below(DAYS * DAY),
            amount: self.random.zipf(100_000),
            action: self.random.pick(ACTIONS),
        }
    }

    fn access(&mut self, line: &mut Line) {
        let [a, b, c, d, ..] = mix(self.random.zipf(5_000_000) ^ self.seed).to_le_bytes();
        let second = self.row / 8;
        let page = self.random.zipf(20_000_000);
        let section = SECTIONS[mix(page) as usize % SECTIONS.len()];
        let slug = self.vocabulary[(mix(page) % 50_000) as usize];
        let referrer = (self.random.below(3) == 0).then(|| self.word(5000));

        line.number(a).text(".").number(b).text(".");
        line.number(c).text(".").number(d).text(" - - [");
        line.day(second).text("/Mar/2026:").clock(second);
        line.text(" +0000] \"").text(self.random.pick(METHODS));
        line.text(" /").text(section).text("/").word(slug);
        line.text("/").number(page).text(" HTTP/1.1\" ");
        line.text(self.random.pick(STATUSES)).text(" ");
        line.number(200 + self.random.zipf(2_000_000));
        match referrer {
            Some(word) => line.text(" \"https://example.com/").word(word),
            None => line.text(" \"-"),
        };
        line.text("\" \"").text(self.random.pick(AGENTS)).text("\"");
    }

    fn app(&mut self, line: &mut Line) {
        // Each host in turn covers the same day.
        let (host, progress) = (self.written * 16 / self.size, self.written * 16 % self.size);
        line.stamp(progress * DAY / self.size).text(".");
        line.padded::<3>(DECIMAL, self.random.below(1000));
        line.text("Z web-").padded::<2>(DECIMAL, host);
        line.text(" ").text(self.random.pick(LEVELS));
        line.text(" req=").padded::<16>(HEX, self.random.next());
        self.message(line);
    }

    fn syslog(&mut self, line: &mut Line) {
        let second = self.row / 16;
        let day = day_of_month(second);
        line.text(if day < 10 { "Mar  " } else { "Mar " });
        line.number(day).text(" ").clock(second);
        line.text(" web-")
            .padded::<2>(DECIMAL, self.random.below(16));
        line.text(" ").text(self.random.pick(PROGRAMS));
        line.text("[").number(300 + self.random.zipf(30_000));
        self.message(line.text("]:"));
    }

    fn tsv(&mut self, line: &mut Line) {
        let event = self.event();
        line.user(event.user).text("\t");
        line.number(FIRST_SECOND + event.second).text("\t");
        line.number(event.amount).text("\t").text(event.action);
    }

    fn json(&mut self, line: &mut Line) {
        let event = self.event();
        line.text(r#"{"time":"#).number(FIRST_SECOND + event.second);
        line.text(r#","user":""#).user(event.user);
        line.text(r#"","action":""#).text(event.action);
        line.text(r#"","page":"/"#).word(self.word(20_000));
        line.text(r#"","amount":"#).number(event.amount).text("}");
    }

    fn csv(&mut self, line: &mut Line) {
        if self.row == 0 {
            line.text("time,user,action,page,amount,note\n");
        }
        let event = self.event();
        line.stamp(event.second).text("Z,").user(event.user);
        line.text(",").text(event.action);
        line.text(",/").word(self.word(20_000));
        line.text(",").number(event.amount).text(",");
        if self.random.below(4) == 0 {
            line.text("\"").word(self.word(3000)).text(",");
            self.message(line);
            line.text("\"");
        }
    }

    fn logfmt(&mut self, line: &mut Line) {
        let event = self.event();
        line.text("time=").stamp(event.second);
        line.text("Z level=").text(self.random.pick(LEVELS));
        line.text(" user=").user(event.user);
        line.text(" action=").text(event.action);
        line.text(" page=/").word(self.word(20_000));
        line.text(" amount=").number(event.amount);
        self.message(line.text(" msg=\"").text(event.action));
        line.text("\"");
    }

    fn words(&mut self, line: &mut Line) {
        let more = 5 + self.random.below(12);
        line.word(self.word(VOCABULARY));
        for _ in 0..more {
            line.text(" ").word(self.word(VOCABULARY));
        }
    }

    /// The layout of the sort benchmark's `gensort -a`.
    fn tera(&mut self, line: &mut Line) {
        let key: [u8; 10] = std::array::from_fn(|_| b' ' + self.random.below(95) as u8);
        line.0.extend(key);
        line.text("  ").padded::<32>(UPPER_HEX, self.row).text("  ");
        for _ in 0..13 {
            let digit = UPPER_HEX[self.random.below(16) as usize];
            line.0.extend([digit; 4]);
        }
        line.text(".");
    }
}

/// Writes whole lines until there are at least `size` bytes.
fn generate(write_line: WriteLine, size: u64, seed: u64) -> io::Result<()> {
    /// What a pipe holds.
    const BATCH: usize = 64 << 10;
    let mut generator = Generator {
        random: Random(mix(seed)),
        seed,
        vocabulary: (0..VOCABULARY).map(|rank| Word::new(rank, seed)).collect(),
        size,
        written: 0,
        row: 0,
    };
    let (mut out, mut batch) = (io::stdout().lock(), Line(Vec::new()));
    while generator.written < size {
        let start = batch.0.len();
        write_line(&mut generator, &mut batch);
        batch.text("\n");
        generator.written += (batch.0.len() - start) as u64;
        generator.row += 1;
        if batch.0.len() >= BATCH || generator.written >= size {
            out.write_all(&batch.0)?;
            batch.0.clear();
        }
    }
    out.flush()
}

fn whole_number(name: &str, text: &str, max: u64) -> Result<u64> {
    let number = text.parse().ok().filter(|&number| number <= max);
    let text = excerpt(text.as_bytes());
    number.ok_or_else(|| {
        Error::usage(format!(
            "{name} is '{text}', not a whole number up to {max}"
        ))
    })
}

fn run(args: &[String]) -> Result<()> {
    let (kind, megabytes, seed) = match args {
        [kind, megabytes] => (kind, megabytes, "1"),
        [kind, megabytes, seed] => (kind, megabytes, seed.as_str()),
        _ => return Err(Error::usage("expected two or three arguments")),
    };
    let Some(&(.., write_line)) = KINDS.iter().find(|(name, ..)| name == kind) else {
        let kind = excerpt(kind.as_bytes());
        return Err(Error::usage(format!("unknown kind '{kind}'")));
    };
    let size = whole_number("MEGABYTES", megabytes, MAX_MEGABYTES)? * 1_000_000;
    match generate(write_line, size, whole_number("SEED", seed, u64::MAX)?) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::io("write", "stdout".as_ref(), error))
        }
        _ => Ok(()),
    }
}

fn main() -> ExitCode {
    let args = std::env::args_os().skip(1);
    let args: Vec<String> = args.map(|arg| arg.to_string_lossy().into()).collect();
    let kinds = KINDS.map(|(name, about, _)| format!("  {name:8}{about}"));
    let usage = format!(
        "usage: generate KIND MEGABYTES [SEED] > FILE\n\n{}",
        kinds.join("\n")
    );
    if args.iter().any(|arg| arg == "--help" || arg == "-h") {
        println!("{usage}");
        return ExitCode::SUCCESS;
    }
    let Err(error) = run(&args) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error}");
    if error.kind() == kway::ErrorKind::Usage {
        eprintln!("{usage}");
    }
    ExitCode::from(2)
}
