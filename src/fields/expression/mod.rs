//! Fields that are computed: `net=price * qty`, in SQL with DuckDB's spelling and meaning.
//!
//! `syntax.rs` parses an expression, and `terms.rs` makes it a list of [`Term`]s, which become
//! columns of a query's graph. A [`Function`] fills its column for a batch from those of its
//! arguments: through a [`Call`] if it needs them all, and through a [`Choice`] if the first ones
//! decide for which records the others are needed.

mod arguments;
mod calendar;
mod call;
mod choice;
mod function;
mod numbers;
mod order;
mod regex;
mod syntax;
mod terms;
mod text;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

pub(super) use arguments::{Operation, Term};
pub(super) use call::{Allowance, Argument, Call};
pub(super) use choice::{Choice, Chooser};
pub(super) use function::Function;
pub(super) use terms::MAX_CHAIN;

use super::spec::{Field, FieldSource};
use crate::{Error, Result};
use syntax::Text;

/// A field that an expression gives, written `NAME=EXPR`, as in `net=price * qty`.
#[derive(Clone)]
pub struct Let {
    name: String,
    text: String,
    /// Each comes after its arguments, and the last is the whole.
    terms: Arc<[Term]>,
}

impl Let {
    /// The name of the field.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// The modifiers that its value gets last, if it ends with any.
    pub(super) fn last_cast(&self) -> Option<&Field> {
        match &self.terms.last()?.operation {
            Operation::Field(field) | Operation::Cast(field) => Some(field),
            _ => None,
        }
    }

    /// Two lines that show the place of `term`, each after a line end.
    pub(super) fn caret(&self, term: &Term) -> String {
        Text(&self.text).caret(term.at)
    }

    pub(super) fn refusal(&self, term: &Term, reason: impl fmt::Display) -> Error {
        Text(&self.text).refusal(term.at, reason)
    }
}

impl FromStr for Let {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.split('=').next().unwrap_or_default();
        let is_plain = |it: char| it.is_alphanumeric() || "_.- ".contains(it);
        let field = name.parse::<Field>().ok();
        let is_name = field.is_some_and(|it| matches!(it.source, FieldSource::Name(_)));
        if name == text || !name.chars().all(is_plain) || !is_name {
            let error = Text(text).refusal(0, "it does not start with a name and '='");
            return Err(error.with_hint("write NAME=EXPR, as in 'net=price * qty'"));
        }
        Ok(Self {
            terms: terms::of(Text(text), name.len() + 1)?.into(),
            name: name.trim().into(),
            text: text.into(),
        })
    }
}

/// Only the text, since this is part of a cache's key.
impl fmt::Debug for Let {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Let").field(&self.text).finish()
    }
}
