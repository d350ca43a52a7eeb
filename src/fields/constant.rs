//! A value that the user wrote.

use super::cell::Cell;
use super::number::Number;
use super::spec::FieldType;
use super::value::Value;

/// A [`Value`] that owns its text, or a truth value.
#[derive(Clone, Debug)]
pub enum Constant {
    Detached(Value<'static>),
    LongNumber(Box<[u8]>),
    Text(Box<[u8]>),
    Truth(bool),
}

impl Constant {
    pub const NULL: Self = Self::Detached(Value::None);

    #[inline]
    pub fn value(&self) -> Value<'_> {
        match self {
            Self::Detached(value) => *value,
            Self::LongNumber(text) => Value::Number(Number::Long(text)),
            Self::Text(text) => Value::Text(text),
            &Self::Truth(truth) => Cell::Truth(truth).value(b"", b""),
        }
    }

    /// Any text goes to the end of `copies`.
    pub fn cell(&self, copies: &mut Vec<u8>) -> Cell {
        match *self {
            Self::Truth(truth) => Cell::Truth(truth),
            _ => Cell::of(self.value(), copies),
        }
    }

    /// NULL has no type.
    pub fn kind(&self) -> Option<FieldType> {
        match self.value() {
            Value::None => None,
            Value::Number(_) => Some(FieldType::Number),
            Value::Time(_) => Some(FieldType::Time),
            Value::Text(_) if matches!(self, Self::Text(_)) => Some(FieldType::Text),
            _ => Some(FieldType::AsMarked),
        }
    }
}

impl From<Value<'_>> for Constant {
    fn from(value: Value<'_>) -> Self {
        match value {
            Value::Text(text) => Self::Text(text.into()),
            Value::Number(Number::Long(text)) => Self::LongNumber(text.into()),
            _ => Self::Detached(value.detached().unwrap_or(Value::None)),
        }
    }
}

impl From<i64> for Constant {
    fn from(integer: i64) -> Self {
        Self::Detached(Value::Number(integer.into()))
    }
}
