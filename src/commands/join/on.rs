//! `--on`: the fields that name a record on each side, and the types that make them comparable.

use std::str::FromStr;

use crate::fields::{Field, FieldType};
use crate::{Error, Result, excerpt};

/// The keys of both sides, pair by pair.
#[derive(Clone)]
pub struct On {
    pub left: Vec<Field>,
    pub right: Vec<Field>,
}

/// How the values of one pair of keys are compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compared {
    /// As they print, so that a JSON number meets its text.
    AsText,
    /// As numbers, times or buckets, which both sides then give.
    AsValues,
}

/// The names of a side's fields, each with the type that a file's format gives it.
pub type Types = [(String, FieldType)];

impl FromStr for On {
    type Err = Error;

    /// Reads `FIELD[=FIELD],...`. A name in double quotes may hold either sign.
    fn from_str(text: &str) -> Result<Self> {
        let (mut left, mut right) = (Vec::new(), Vec::new());
        for pair in split_outside_quotes(text, ',') {
            let (ours, theirs) = match split_outside_quotes(pair, '=')[..] {
                [both] => (both, both),
                [ours, theirs] | [ours, "", theirs] => (ours, theirs),
                _ => {
                    let pair = excerpt(pair.as_bytes());
                    return Err(Error::usage(format!("'{pair}' names more than two fields"))
                        .with_hint("several keys go between commas: --on day=date,user=id"));
                }
            };
            left.push(ours.parse()?);
            right.push(theirs.parse()?);
        }
        Ok(Self { left, right })
    }
}

impl On {
    /// The keys of an option that was repeated.
    pub fn all(options: &[Self]) -> Self {
        Self {
            left: options.iter().flat_map(|it| it.left.clone()).collect(),
            right: options.iter().flat_map(|it| it.right.clone()).collect(),
        }
    }

    /// Adds modifiers until each pair of keys is read alike: one that is a number or a time on one
    /// side is one on both, and so it is with a bucket, `lower` and `desc`.
    pub fn agree(&mut self, left_types: &Types, right_types: &Types) -> Result<Vec<Compared>> {
        let pairs = self.left.iter_mut().zip(&mut self.right);
        let agree = |(left, right): (&mut Field, &mut Field)| {
            let kinds = [kind_of(left, left_types), kind_of(right, right_types)];
            let mut shared = [shared_modifiers(left), shared_modifiers(right)].concat();
            let kind = [(FieldType::Time, "time"), (FieldType::Number, "num")]
                .into_iter()
                .find(|it| kinds.contains(&it.0));
            shared.extend(kind.map(|it| it.1.to_owned()));
            let both = [&*left, &*right].map(|it| with_modifiers(it, &shared));
            let [Ok(ours), Ok(theirs)] = both else {
                let [left, right] = [left, right].map(|it| excerpt(it.to_string().as_bytes()));
                let message = format!("the keys '{left}' and '{right}' have different types");
                return Err(Error::usage(message).with_hint("give the modifier on one side only"));
            };
            (*left, *right) = (ours, theirs);
            Ok(kind.map_or(Compared::AsText, |_| Compared::AsValues))
        };
        pairs.map(agree).collect()
    }
}

/// Whether many different values of a field make one such `key`, as they make one day.
pub fn is_coarse(key: &Field) -> bool {
    modifiers(key).any(|it| !["num", "time", "duration", "size", "lower", "desc"].contains(&&*it))
}

fn split_outside_quotes(text: &str, sign: char) -> Vec<&str> {
    let mut is_quoted = false;
    let is_cut = |it: char| {
        is_quoted ^= it == '"';
        it == sign && !is_quoted
    };
    text.split(is_cut).collect()
}

/// A time, a number or text.
fn kind_of(key: &Field, types: &Types) -> FieldType {
    let name = key.stem().trim_matches('"');
    let is_given = |kind| (types.iter()).any(|it| it.1 == kind && it.0.eq_ignore_ascii_case(name));
    match () {
        () if key.is_time() => FieldType::Time,
        () if is_number(key) || name == "@lineno" => FieldType::Number,
        () if modifiers(key).any(|it| it == "lower" || it == "pattern") => FieldType::Text,
        () if is_given(FieldType::Time) => FieldType::Time,
        () if is_given(FieldType::Number) => FieldType::Number,
        () => FieldType::Text,
    }
}

fn is_number(key: &Field) -> bool {
    key.reads_as(&key.clone().as_number())
}

fn modifiers(key: &Field) -> impl Iterator<Item = String> {
    let spelling = key.to_string();
    let modifiers = spelling[key.stem().len()..].split(':').skip(1);
    modifiers.map(String::from).collect::<Vec<_>>().into_iter()
}

/// Those without which the other side's values could not match.
fn shared_modifiers(key: &Field) -> Vec<String> {
    let is_shared = |it: &String| key.is_time() || it == "lower" || it == "desc";
    modifiers(key).filter(is_shared).collect()
}

fn with_modifiers(key: &Field, modifiers: &[String]) -> Result<Field> {
    let mut key = key.clone();
    for modifier in modifiers {
        // A duration and a size are numbers already.
        if !(modifier == "num" && is_number(&key)
            || self::modifiers(&key).any(|it| it == *modifier))
        {
            key = format!("{key}:{modifier}").parse()?;
        }
    }
    Ok(key)
}
