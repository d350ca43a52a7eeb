//! The narrowest type that holds every value of a column exactly.

use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::{Type, TypePtr};

use super::cell::Cell;

/// The most digits of a decimal in 64 bits, and in 128.
const NARROW_DIGITS: i32 = 18;
pub(crate) const MOST_DIGITS: i32 = 38;
/// The seconds on either side of 1970 whose nanoseconds fit in 64 bits.
const NANOSECOND_RANGE: u64 = i64::MAX as u64 / 1_000_000_000;

const TEXT: u16 = 1;
const NUMERAL: u16 = 1 << 1;
const INTEGER: u16 = 1 << 2;
const DECIMAL: u16 = 1 << 3;
const TIME: u16 = 1 << 4;
/// A time that is no whole microsecond.
const FINE_TIME: u16 = 1 << 5;
/// A time outside the [`NANOSECOND_RANGE`].
const FAR_TIME: u16 = 1 << 6;
const DATE: u16 = 1 << 7;
const TRUTH: u16 = 1 << 8;

/// What a column's values are like, in whatever order they came.
#[derive(Clone, Copy, Default)]
pub(super) struct Seen {
    kinds: u16,
    /// The type to have while there is no value.
    expected: Option<ColumnType>,
    largest_integer: u64,
    /// The most digits that a decimal has before its point, and after it.
    whole_digits: i32,
    scale: u8,
    /// Whether some text is not UTF-8.
    pub(super) is_binary: bool,
}

impl Seen {
    /// Nothing, of a column whose values would be like `example`.
    pub(super) fn expecting(example: Cell<'_>) -> Self {
        let mut seen = Self::default();
        seen.add(example);
        Self {
            expected: Some(seen.column_type()),
            ..Self::default()
        }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, cell: Cell<'_>) {
        self.kinds |= match cell {
            Cell::None => 0,
            Cell::Text(_) => TEXT,
            Cell::Numeral(_) => NUMERAL,
            Cell::Integer(integer) => {
                self.largest_integer = self.largest_integer.max(integer.unsigned_abs());
                INTEGER
            }
            Cell::Decimal(digits, scale) => {
                let whole_digits = digit_count(digits.unsigned_abs()) - i32::from(scale);
                self.whole_digits = self.whole_digits.max(whole_digits);
                self.scale = self.scale.max(scale);
                DECIMAL
            }
            Cell::Time(seconds, nanoseconds) => {
                TIME | (u16::from(nanoseconds % 1000 != 0) * FINE_TIME)
                    | (u16::from(seconds.unsigned_abs() >= NANOSECOND_RANGE) * FAR_TIME)
            }
            Cell::Date(_) => DATE,
            Cell::Truth(_) => TRUTH,
        };
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.kinds |= other.kinds;
        self.largest_integer = self.largest_integer.max(other.largest_integer);
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.scale = self.scale.max(other.scale);
        self.is_binary |= other.is_binary;
    }

    pub(super) fn column_type(self) -> ColumnType {
        let whole_digits = self
            .whole_digits
            .max(digit_count(self.largest_integer.into()));
        let digits = whole_digits + i32::from(self.scale);
        match self.kinds {
            0 => self.expected.unwrap_or(ColumnType::Text),
            INTEGER => ColumnType::Integer,
            _ if self.is_only(INTEGER | DECIMAL) && digits <= NARROW_DIGITS => {
                ColumnType::Decimal(self.scale)
            }
            _ if self.is_only(INTEGER | DECIMAL) && digits <= MOST_DIGITS => {
                ColumnType::WideDecimal(self.scale)
            }
            _ if self.is_only(TIME | FAR_TIME) => ColumnType::Microseconds,
            _ if self.is_only(TIME | FINE_TIME) => ColumnType::Nanoseconds,
            DATE => ColumnType::Date,
            TRUTH => ColumnType::Truth,
            _ => ColumnType::Text,
        }
    }

    /// Why the column does not have the type that the user would expect, if it does not.
    pub(super) fn surprise(self) -> Option<&'static str> {
        Some(match self.kinds {
            _ if self.is_binary => "is binary, as not all of its text is UTF-8",
            0 | TEXT => return None,
            _ if self.column_type() != ColumnType::Text => return None,
            _ if self.is_only(NUMERAL | INTEGER | DECIMAL) => {
                "is text, as its numbers need more than a decimal's 38 digits; --let can round them"
            }
            _ if self.is_only(TIME | FINE_TIME | FAR_TIME) => {
                "is text, as its times need nanoseconds and are not all between 1678 and 2261"
            }
            _ => "is text, as its values are of several types",
        })
    }

    fn is_only(self, kinds: u16) -> bool {
        self.kinds != 0 && self.kinds & !kinds == 0
    }
}

fn digit_count(number: u128) -> i32 {
    number.checked_ilog10().map_or(0, |log| log as i32 + 1)
}

/// How a column's values are stored. A decimal has its scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ColumnType {
    Text,
    Integer,
    Decimal(u8),
    WideDecimal(u8),
    Microseconds,
    Nanoseconds,
    Date,
    Truth,
}

impl ColumnType {
    /// What is stored for a value of a column that is not text.
    #[inline(always)]
    pub(super) fn number(self, cell: Cell<'_>) -> i128 {
        let scaled = |digits: i128, own: u8| match self {
            Self::Decimal(scale) | Self::WideDecimal(scale) => {
                digits * 10i128.pow((scale - own).into())
            }
            _ => digits,
        };
        match cell {
            Cell::Integer(integer) => scaled(integer.into(), 0),
            Cell::Decimal(digits, scale) => scaled(digits, scale),
            Cell::Time(seconds, nanoseconds) => i128::from(match self {
                Self::Nanoseconds => seconds * 1_000_000_000 + i64::from(nanoseconds),
                _ => seconds * 1_000_000 + i64::from(nanoseconds / 1000),
            }),
            Cell::Date(days) => days.into(),
            Cell::Truth(truth) => truth.into(),
            Cell::None | Cell::Text(_) | Cell::Numeral(_) => 0,
        }
    }

    /// The value that was stored as `number`.
    pub(super) fn cell(self, number: i128) -> Cell<'static> {
        let time = |per_second: i128| {
            let nanoseconds = number % per_second * (1_000_000_000 / per_second);
            Cell::Time((number / per_second) as i64, nanoseconds as i32)
        };
        match self {
            Self::Text => Cell::None,
            Self::Integer => Cell::Integer(number as i64),
            Self::Decimal(scale) | Self::WideDecimal(scale) => Cell::Decimal(number, scale),
            Self::Microseconds => time(1_000_000),
            Self::Nanoseconds => time(1_000_000_000),
            Self::Date => Cell::Date(number as i32),
            Self::Truth => Cell::Truth(number != 0),
        }
    }

    /// The column's place in a schema.
    pub(super) fn field(self, name: &str, is_binary: bool) -> Result<TypePtr> {
        let time = |unit| (Physical::INT64, Some(LogicalType::timestamp(true, unit)));
        let (precision, scale) = match self {
            Self::Decimal(scale) => (NARROW_DIGITS, scale.into()),
            Self::WideDecimal(scale) => (MOST_DIGITS, scale.into()),
            _ => (-1, -1),
        };
        let decimal = Some(LogicalType::decimal(scale, precision));
        let (physical, logical) = match self {
            Self::Text => (
                Physical::BYTE_ARRAY,
                (!is_binary).then_some(LogicalType::String),
            ),
            Self::Integer => (Physical::INT64, None),
            Self::Decimal(_) => (Physical::INT64, decimal),
            Self::WideDecimal(_) => (Physical::FIXED_LEN_BYTE_ARRAY, decimal),
            Self::Microseconds => time(TimeUnit::MICROS),
            Self::Nanoseconds => time(TimeUnit::NANOS),
            Self::Date => (Physical::INT32, Some(LogicalType::Date)),
            Self::Truth => (Physical::BOOLEAN, None),
        };
        let field = Type::primitive_type_builder(name, physical)
            .with_repetition(Repetition::OPTIONAL)
            .with_logical_type(logical)
            .with_length(if precision == MOST_DIGITS { 16 } else { -1 })
            .with_precision(precision)
            .with_scale(scale);
        field.build().map(Arc::new)
    }

    pub(super) fn to_bytes(self) -> [u8; 2] {
        match self {
            Self::Text => [0, 0],
            Self::Integer => [1, 0],
            Self::Decimal(scale) => [2, scale],
            Self::WideDecimal(scale) => [3, scale],
            Self::Microseconds => [4, 0],
            Self::Nanoseconds => [5, 0],
            Self::Date => [6, 0],
            Self::Truth => [7, 0],
        }
    }

    pub(super) fn from_bytes([code, scale]: [u8; 2]) -> Self {
        match code {
            0 => Self::Text,
            1 => Self::Integer,
            2 => Self::Decimal(scale),
            3 => Self::WideDecimal(scale),
            4 => Self::Microseconds,
            5 => Self::Nanoseconds,
            6 => Self::Date,
            _ => Self::Truth,
        }
    }
}
