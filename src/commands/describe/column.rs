//! What a sample shows of one field: its type, how often it has a value, and its commonest values.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::Result;
use crate::fields::{Field, FieldType, Value, Zone};

/// Text is said to hold the first of these that all its values can be read as.
const TRIED_MODIFIERS: [&str; 4] = ["num", "time", "duration", "size"];
const EXAMPLES: usize = 3;

pub struct Column {
    pub name: String,
    /// How to ask for it, which differs from the name if that looks like a number or has a colon.
    pub spelling: String,
    kind: FieldType,
    /// What a binary file calls its type.
    pub stored_as: Option<String>,
    /// The records that have a value.
    pub filled: u64,
    numbers: u64,
    /// How many values each of the modifiers can read.
    readable: [u64; TRIED_MODIFIERS.len()],
    /// Each value as it prints, its count, and its rank by first appearance.
    values: HashMap<Vec<u8>, (u64, usize)>,
}

impl Column {
    /// How many of a selection's fields are one column's.
    pub const FIELDS: usize = 1 + TRIED_MODIFIERS.len();

    pub fn named(name: String, kind: FieldType) -> Self {
        let is_plain =
            name.starts_with(|it: char| it.is_alphabetic() || it == '_') && !name.contains(':');
        let spelling = if is_plain {
            name.clone()
        } else {
            format!("\"{name}\"")
        };
        Self {
            spelling,
            ..Self::spelled(name, kind)
        }
    }

    /// For a number, or a field such as `@level`.
    pub fn spelled(name: String, kind: FieldType) -> Self {
        Self {
            spelling: name.clone(),
            name,
            kind,
            stored_as: None,
            filled: 0,
            numbers: 0,
            readable: Default::default(),
            values: HashMap::new(),
        }
    }

    /// The field as it is, and then with each modifier that is tried.
    pub fn fields(&self) -> Result<Vec<Field>> {
        let modified = TRIED_MODIFIERS.map(|modifier| match self.kind {
            FieldType::Text | FieldType::AsMarked => format!("{}:{modifier}", self.spelling),
            _ => self.spelling.clone(),
        });
        let all = std::iter::once(&self.spelling).chain(&modified);
        all.map(|it| it.parse()).collect()
    }

    /// Takes one record's values of those fields.
    pub fn add(&mut self, values: &[Value<'_>], zone: &Zone) {
        let mut text = Vec::new();
        values[0].write(zone, &mut text);
        // A dash is no value where a number is wanted, so it says nothing of the type.
        for (readable, value) in self.readable.iter_mut().zip(&values[1..]) {
            *readable += u64::from(*value != Value::None || text == b"-");
        }
        if !text.is_empty() {
            self.filled += 1;
            self.numbers += u64::from(matches!(values[0], Value::Number(_)));
            let rank = self.values.len();
            self.values.entry(text).or_insert((0, rank)).0 += 1;
        }
    }

    /// The type of its values, and the modifier that it needs to be read so.
    pub fn type_and_modifier(&self) -> (&'static str, Option<&'static str>) {
        let are = |test: fn(&[u8]) -> bool| self.values.keys().all(|value| test(value));
        let mut tried = TRIED_MODIFIERS.into_iter().zip(self.readable);
        let modifier = tried.find(|it| it.1 == self.filled).map(|it| it.0);
        let own = match self.kind {
            FieldType::Time => "time",
            FieldType::Number => "number",
            FieldType::Level => "level",
            _ if are(|it| it == b"-") => "text",
            _ if self.numbers == self.filled => "number",
            FieldType::AsMarked if are(|it| it == b"true" || it == b"false") => "boolean",
            FieldType::AsMarked if are(|it| it.starts_with(b"[") && it.ends_with(b"]")) => "array",
            FieldType::AsMarked if are(|it| it.starts_with(b"{") && it.ends_with(b"}")) => "object",
            _ if modifier == Some("num") => return ("number", modifier),
            _ => return (modifier.unwrap_or("text"), modifier),
        };
        (own, None)
    }

    /// The different values, the commonest first.
    pub fn values(&self) -> Vec<&[u8]> {
        let mut values: Vec<_> = self.values.iter().collect();
        values.sort_by_key(|&(_, &(count, rank))| (Reverse(count), rank));
        values.into_iter().map(|it| &it.0[..]).collect()
    }

    pub fn examples(&self) -> Vec<&[u8]> {
        self.values().into_iter().take(EXAMPLES).collect()
    }
}
