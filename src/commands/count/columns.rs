//! The names of a row's columns, and the options that use them.

use super::options::Requests;
use crate::commands::printer::labels;
use crate::fields::Field;
use crate::{Error, Result, excerpt};

/// A row's keys, then its count, then its aggregates.
pub struct Columns {
    pub labels: Vec<String>,
    pub key_count: usize,
    /// How each could also be named: as it was asked for.
    spellings: Vec<String>,
}

/// A column that orders rows.
#[derive(Clone, Copy)]
pub struct Ordering {
    pub column: usize,
    pub is_descending: bool,
}

impl Columns {
    /// `extra_key` names a key that follows those of `by`.
    pub fn new(by: &[Field], extra_key: Option<&str>, requests: &Requests) -> Result<Self> {
        let own: Vec<String> = (extra_key.into_iter().chain(["count"]).map(Into::into)).collect();
        let chosen = requests.0.iter().filter_map(|it| it.label.clone());
        let chosen: Vec<_> = chosen.collect();
        let (mut rest, mut spellings) = (own.clone(), Vec::new());
        spellings.extend(by.iter().map(|it| it.to_string().replace(":desc", "")));
        spellings.extend(own.iter().cloned());
        for request in &requests.0 {
            let name = |field: &str| match request.reads().condition {
                true => request.name.replace('-', "_"),
                false => format!("{}_{field}", request.name),
            };
            let (plain, spelled) = (name(request.field.stem()), name(&request.field.to_string()));
            let numbered = (2..).map(|n| format!("{plain}_{n}"));
            let mut choices = [plain.clone(), spelled.clone()].into_iter().chain(numbered);
            let free = choices.find(|it| !rest.contains(it) && !chosen.contains(it));
            rest.extend(request.label.clone().or(free));
            spellings.push(spelled);
        }
        let made_up: Vec<_> = (rest.iter().filter(|it| !chosen.contains(it)).cloned()).collect();
        let labels = [labels(by, &made_up), rest].concat();
        if let Some(twice) = (1..labels.len()).find(|&at| labels[..at].contains(&labels[at])) {
            let name = excerpt(labels[twice].as_bytes());
            return Err(Error::usage(format!("two columns are called '{name}'"))
                .with_hint("give --as another name"));
        }
        Ok(Self {
            labels,
            key_count: by.len() + usize::from(extra_key.is_some()),
            spellings,
        })
    }

    /// What `--order-by` names, from the largest unless it says `:asc`.
    pub fn ranking(&self, text: &str) -> Result<Ordering> {
        let (column, is_descending) = self.find(text).ok_or_else(|| {
            self.refusal("order by", text, "columns", self.labels.len())
                .with_hint("ask for the aggregate too, with any type: --last amount:num --order-by last_amount")
        })?;
        Ok(Ordering {
            column,
            is_descending: is_descending.unwrap_or(true),
        })
    }

    /// What `--per` names, in the direction that it has in `by` unless it says another.
    pub fn key(&self, text: &str, by: &[Field]) -> Result<Ordering> {
        let found = self.find(text).filter(|it| it.0 < self.key_count);
        let (column, is_descending) = found.ok_or_else(|| {
            self.refusal("rank within", text, "keys", self.key_count)
                .with_hint("--per names some of --by, as in --by status,path --top 3 --per status")
        })?;
        let own = by.get(column).is_some_and(Field::is_descending);
        Ok(Ordering {
            column,
            is_descending: is_descending.unwrap_or(own),
        })
    }

    /// The column that `text` names, and whether a suffix says that it descends.
    fn find(&self, text: &str) -> Option<(usize, Option<bool>)> {
        let position = |name: &str| {
            let among = |names: &[String]| names.iter().position(|it| it == name);
            let in_any_case = || (self.labels.iter()).position(|it| it.eq_ignore_ascii_case(name));
            (among(&self.labels).or(among(&self.spellings))).or_else(in_any_case)
        };
        let text = text.trim();
        let directed = text.rsplit_once(':').and_then(|(name, suffix)| {
            let is_descending = suffix.eq_ignore_ascii_case("desc");
            let column =
                position(name).filter(|_| is_descending || suffix.eq_ignore_ascii_case("asc"));
            Some((column?, Some(is_descending)))
        });
        directed.or(position(text).map(|column| (column, None)))
    }

    /// For a `text` that is none of the first `count` columns.
    fn refusal(&self, action: &str, text: &str, noun: &str, count: usize) -> Error {
        let known = match count {
            0 => format!("there are no {noun}"),
            _ => {
                let names = excerpt(self.labels[..count].join(", ").as_bytes());
                format!("the {noun} are {names}")
            }
        };
        let text = excerpt(text.as_bytes());
        Error::usage(format!("cannot {action} '{text}': {known}"))
    }
}
