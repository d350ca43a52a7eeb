//! Why a file may lack a field, and what would mend that.

use super::detect;
use super::formats::RecordFormat;
use super::sample::Sample;
use super::scan::columns::ColumnRange;
use super::spec::{MODIFIERS, Role};
use crate::{Error, excerpt};

/// The lines in which a separator is looked for.
const SAMPLED_LINES: usize = 10;

/// What can be said of a field that a file does not have.
#[derive(Clone, Default)]
pub struct Clue {
    /// What it has instead, such as "its first records have a, b".
    pub instead: String,
    pub hint: String,
    /// Whether the hint is so likely to be what the user meant that an empty answer would mislead.
    pub is_likely: bool,
}

impl Clue {
    /// For a `name` that is not among `known`. `owner` is worded like "the regex has".
    pub fn of_name(name: &str, owner: &str, known: &[impl AsRef<[u8]>]) -> Self {
        let known: Vec<_> = known.iter().map(|it| excerpt(it.as_ref())).collect();
        let has = |name: &str| known.iter().any(|it| it == name);
        let (shown, stem) = (
            excerpt(name.as_bytes()),
            name.rsplit_once(':').map(|it| it.0),
        );
        let roles = [
            (Role::Time, "@time"),
            (Role::Level, "@level"),
            (Role::Message, "@message"),
        ];
        let role = roles.iter().find(|(role, _)| {
            role.usual_names().contains(&name) && role.usual_names().iter().any(|it| has(it))
        });
        let in_item = format!(".0.{shown}");
        let array = known.iter().find_map(|it| it.strip_suffix(&in_item));
        let array = array.unwrap_or_default();
        let meant = |name: &String| format!("did you mean '{name}'?");
        let (hint, is_likely) = match known.iter().find(|it| is_misspelled(&shown, it)) {
            _ if has(name) => (String::new(), false),
            _ if stem.is_some_and(has) => (format!("the modifiers are {MODIFIERS}"), true),
            Some(near) => (meant(near), true),
            None if !array.is_empty() => {
                let hint = format!("--each {array} takes that array's items as the records");
                (hint, true)
            }
            None => {
                let role = role.map(|it| format!("{} finds it under any usual name", it.1));
                let hint = role.or_else(|| nearest(&shown, &known).map(meant));
                (hint.unwrap_or_default(), false)
            }
        };
        let instead = format!("{owner} {}", listed(&known));
        Self {
            instead,
            hint,
            is_likely,
        }
    }

    /// For `@time` and its like.
    pub fn of_role(owner: &str, known: &[Vec<u8>]) -> Self {
        let known: Vec<_> = known.iter().map(|it| excerpt(it)).collect();
        Self {
            instead: format!("{owner} {}", listed(&known)),
            ..Self::default()
        }
    }

    /// For any name in a file of no known format.
    pub fn of_unknown_format(sample: &Sample<'_>) -> Self {
        let line = excerpt(sample.lines().next().unwrap_or_default());
        let hint = detect::advice(sample).unwrap_or_else(|| {
            format!(
                "give the field's number, name it with --regex, --columns or --log-format, describe \
                 a stamp with --time-format, drop a title with --skip N, or choose a --format: {}",
                RecordFormat::choices()
            )
        });
        Self {
            instead: format!("the format cannot be told; the file starts '{line}'"),
            hint,
            is_likely: true,
        }
    }

    /// For columns that no line of `sample` has.
    pub fn of_columns(range: ColumnRange, sample: &Sample<'_>) -> Self {
        let needed = range.first.unsigned_abs();
        let lines = || sample.lines().take(SAMPLED_LINES);
        let cuts = |separator: u8| {
            let has_enough = |line: &&[u8]| {
                // Colons lie between words only in files such as /etc/passwd, and not in stamps.
                line.split(|&byte| byte == separator).count() >= needed
                    && (separator != b':' || !line.contains(&b' '))
            };
            2 * lines().filter(has_enough).count() > lines().count()
        };
        let is_new = |separator: u8| {
            sample
                .separator
                .map_or(separator != b' ', |it| it != [separator])
        };
        let found = b"\t,;|: ".iter().find(|&&it| is_new(it) && cuts(it));
        Self {
            instead: format!(
                "the first is '{}'",
                excerpt(lines().next().unwrap_or_default())
            ),
            hint: match found {
                None => String::new(),
                Some(b' ') => "columns lie between blanks if -t is left out".into(),
                Some(b'\t') => r"give the separator with -t '\t'".into(),
                Some(&byte) => format!("give the separator with -t '{}'", char::from(byte)),
            },
            is_likely: found.is_some(),
        }
    }

    /// The same clue, with `hint` if it has none.
    pub fn or_hint(mut self, hint: impl Into<String>) -> Self {
        if self.hint.is_empty() {
            self.hint = hint.into();
        }
        self
    }

    /// The refusal of the field `name`.
    pub fn refusal(self, name: &str) -> Error {
        let (name, instead) = (excerpt(name.as_bytes()), self.instead);
        let error = Error::usage(format!("unknown field '{name}': {instead}"));
        match self.hint.is_empty() {
            true => error,
            false => error.with_hint(self.hint),
        }
    }
}

/// Whether `name` is `key` but for a slip of the hand. Short keys, and those that differ in a
/// number, are alike on purpose.
fn is_misspelled(name: &str, key: &str) -> bool {
    let bare = |text: &str| text.to_lowercase().replace(['_', '-', ' '], "");
    let digits = |text: &str| text.replace(|it: char| !it.is_ascii_digit(), "");
    let (name, key) = (bare(name), bare(key));
    let parts: Vec<_> = name.split('.').zip(key.split('.')).collect();
    let is_slip = |&(ours, theirs): &(&str, &str)| {
        let slips = match ours.len().max(theirs.len()) {
            ..=3 => 0,
            4..=8 => 1,
            _ => 2,
        };
        strsim::osa_distance(ours, theirs) <= slips
    };
    name.matches('.').count() == key.matches('.').count()
        && digits(&name) == digits(&key)
        && parts.iter().all(is_slip)
}

pub fn nearest<'a>(name: &str, known: &'a [String]) -> Option<&'a String> {
    let (name, nested) = (name.to_lowercase(), format!(".{name}"));
    let likeness = |key: &String| match key.ends_with(&nested) {
        true => 1.0,
        false => strsim::jaro_winkler(&name, &key.to_lowercase()),
    };
    let best = known
        .iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    (likeness(best) > 0.8).then_some(best)
}

fn listed(names: &[String]) -> String {
    const SHOWN: usize = 50;
    match names.len() {
        0 => "no names".into(),
        1..=SHOWN => names.join(", "),
        _ => names[..SHOWN].join(", ") + ", and more",
    }
}
