//! Users' regular expressions, on text that need not be UTF-8.

use std::str::FromStr;

use regex::bytes::{Regex, RegexBuilder};

use crate::{Error, Result, excerpt};

/// A regular expression. It matches characters in a record that is UTF-8, and bytes in any other,
/// so that `.` and `\S` do not stop at a stray byte.
#[derive(Clone, Debug)]
pub struct Pattern {
    characters: Regex,
    /// Also the faster of the two, and no different on ASCII.
    bytes: Regex,
}

impl Pattern {
    /// The form of the expression that suits `text`, and which of the two it is.
    #[inline]
    pub(super) fn suited_to(&self, text: &[u8]) -> (&Regex, usize) {
        if text.is_ascii() || str::from_utf8(text).is_err() {
            (&self.bytes, 0)
        } else {
            (&self.characters, 1)
        }
    }

    /// Both forms, in the order that [`suited_to`](Self::suited_to) numbers them.
    pub(super) fn forms(&self) -> [&Regex; 2] {
        [&self.bytes, &self.characters]
    }

    /// Whether the expression matches anywhere in `text`.
    #[inline]
    pub fn is_match(&self, text: &[u8]) -> bool {
        self.suited_to(text).0.is_match(text)
    }

    /// The name of each group, by its number.
    pub(super) fn group_names(&self) -> impl Iterator<Item = Option<&str>> {
        self.bytes.capture_names()
    }
}

impl FromStr for Pattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let characters = Regex::new(text).map_err(|error| {
            let error = error.to_string();
            let reason = error.rsplit("error: ").next().unwrap_or_default();
            Error::usage(format!(
                "invalid regex '{}': {reason}",
                excerpt(text.as_bytes())
            ))
        })?;
        // Some classes, such as `\p{Han}`, exist only for characters.
        let bytes = RegexBuilder::new(text).unicode(false).build();
        Ok(Self {
            bytes: bytes.unwrap_or_else(|_| characters.clone()),
            characters,
        })
    }
}
