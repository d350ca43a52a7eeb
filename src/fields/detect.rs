//! Tells a file's format from its start: it is that of most of the records there.

use super::format::Likeness;
use super::formats::RecordFormat;
use super::sample::Sample;
use crate::input::container::Schema;
use crate::{Error, Result};

/// A file whose lines differ is judged by this many, which see past any start-up banner.
const MOST_LINES: usize = 1000;
/// Stamped lines are a log's records unless they have this many lines of JSON or logfmt for each.
const LINES_IN_A_MESSAGE: usize = 4;

/// A file's format.
#[derive(Clone, Copy)]
pub struct Guess<'a> {
    pub format: RecordFormat,
    /// A line that shows it, unless a header does.
    line: Option<&'a [u8]>,
}

impl<'a> Guess<'a> {
    pub fn of(sample: &Sample<'a>) -> Option<Self> {
        let by_header = |has: fn(RecordFormat, &Sample<'_>) -> bool| {
            let format = *RecordFormat::ALL.iter().find(|&&it| has(it, sample))?;
            Some(Self { format, line: None })
        };
        let mut buffer = Vec::new();
        let mut vote = |line| Vote::of(line, sample, &mut buffer);
        by_header(RecordFormat::is_declared).or_else(|| {
            match vote(sample.lines().next()?).filter(|it| it.likeness != Likeness::Faint) {
                Some(first) if is_uniform(first, sample, &mut vote) => Some(first.guess),
                Some(_) => by_majority(sample, vote),
                // A header comes first, because the rows under it may start with a stamp.
                None => by_header(RecordFormat::has_header).or_else(|| by_majority(sample, vote)),
            }
        })
    }

    /// The plainer formats that the file has too, as a Docker log is also JSON.
    pub fn others(self, sample: &Sample<'a>) -> Vec<RecordFormat> {
        let mut buffer = Vec::new();
        let line = self.line.map(|line| sample.line(line, &mut buffer));
        let is_sure = |format: &RecordFormat| {
            let likeness = line.map(|line| format.likeness(line, sample));
            !matches!(likeness, None | Some(Likeness::Unlike | Likeness::Faint))
        };
        let later = RecordFormat::ALL
            .iter()
            .skip_while(|&&it| it != self.format);
        later.skip(1).copied().filter(is_sure).collect()
    }
}

/// What one line is like.
#[derive(Clone, Copy)]
struct Vote<'a> {
    guess: Guess<'a>,
    likeness: Likeness,
}

impl<'a> Vote<'a> {
    fn of(text: &'a [u8], sample: &Sample<'a>, buffer: &mut Vec<u8>) -> Option<Self> {
        let (line, mut faint) = (sample.line(text, buffer), None);
        for &format in RecordFormat::ALL {
            let vote = Self {
                guess: Guess {
                    format,
                    line: Some(text),
                },
                likeness: format.likeness(line, sample),
            };
            match vote.likeness {
                Likeness::Unlike => {}
                Likeness::Faint => faint = faint.or(Some(vote)),
                _ => return Some(vote),
            }
        }
        faint
    }
}

/// Whether lines from further on agree with the first. It spares the usual file the full count.
fn is_uniform<'a>(
    first: Vote<'_>,
    sample: &Sample<'a>,
    vote: &mut impl FnMut(&'a [u8]) -> Option<Vote<'a>>,
) -> bool {
    let mut votes = sample.probes().skip(1).map(vote);
    votes.all(|vote| vote.is_some_and(|it| it.guess.format == first.guess.format))
}

fn by_majority<'a>(
    sample: &Sample<'a>,
    vote: impl FnMut(&'a [u8]) -> Option<Vote<'a>>,
) -> Option<Guess<'a>> {
    let mut counts: Vec<(Vote<'a>, usize)> = Vec::new();
    // The stamped lines that come after one of any other format.
    let (mut has_other, mut later_openings) = (false, 0);
    for (index, vote) in sample.lines().map(vote).enumerate() {
        if index >= MOST_LINES && !counts.is_empty() {
            break;
        }
        let Some(vote) = vote else { continue };
        has_other |= matches!(vote.likeness, Likeness::Embeddable | Likeness::Record);
        later_openings += usize::from(has_other && vote.likeness == Likeness::Opening);
        let key = |it: &Vote<'_>| (it.guess.format, it.likeness);
        match counts.iter_mut().find(|it| key(&it.0) == key(&vote)) {
            Some((_, count)) => *count += 1,
            None => counts.push((vote, 1)),
        }
    }
    let of = |kinds: &'static [Likeness]| counts.iter().filter(|it| kinds.contains(&it.0.likeness));
    // In a tie, the plainer format takes the lines of both.
    let best = |kinds| of(kinds).max_by_key(|it| (it.1, it.0.guess.format as usize));
    let openings: usize = of(&[Likeness::Opening]).map(|it| it.1).sum();
    let other = best(&[Likeness::Embeddable, Likeness::Record]).filter(|(vote, count)| {
        match vote.likeness == Likeness::Embeddable && later_openings > 0 {
            true => *count >= LINES_IN_A_MESSAGE * openings,
            false => *count > openings,
        }
    });
    let winner = other.or_else(|| best(&[Likeness::Opening]));
    // A few sure lines do not outvote a whole file of faint ones, unless those continue them.
    let faint = best(&[Likeness::Faint]).filter(|(_, count)| match winner {
        Some((vote, sure)) => {
            vote.likeness != Likeness::Opening && *count >= LINES_IN_A_MESSAGE * sure
        }
        None => true,
    });
    Some(faint.or(winner)?.0.guess)
}

/// The format of a binary file, which is refused if the user has `chosen` another.
pub fn of_schema(schema: &Schema, chosen: Option<RecordFormat>) -> Result<RecordFormat> {
    let own = schema.format.parse()?;
    match chosen.filter(|&it| it != own) {
        None => Ok(own),
        Some(chosen) => Err(
            Error::usage(format!("it is a {own} file, and not {chosen}"))
                .with_hint("leave out --format, or pipe the file in through kway cat"),
        ),
    }
}

/// The option that would help to read a file, if some format knows one.
pub fn advice(sample: &Sample<'_>) -> Option<String> {
    RecordFormat::ALL.iter().find_map(|it| it.advice(sample))
}
