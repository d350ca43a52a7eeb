//! The evenly spaced values of a time bucket or a bin, along which a chart runs.

use super::arithmetic::Arithmetic;
use super::number::Number;
use super::spec::{Field, FieldType};
use super::time::{Period, Zone};
use super::value::Value;

/// The step from one value to the next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Axis {
    Buckets(Period),
    Bins(Number<'static>),
}

impl Axis {
    pub fn of(field: &Field) -> Option<Self> {
        match field.kind {
            Some(FieldType::Bucket(period)) => Some(Self::Buckets(period)),
            _ => field.bin_width().map(Self::Bins),
        }
    }

    pub fn next(self, value: Value<'_>, zone: &Zone) -> Option<Value<'static>> {
        match (self, value) {
            (Self::Buckets(period), Value::Bucket(bucket)) => {
                bucket.next(period, zone).map(Value::Bucket)
            }
            (Self::Bins(width), Value::Number(low)) => {
                Value::Number(Arithmetic::Add.apply(low, width, &mut Vec::new()).ok()??).detached()
            }
            _ => None,
        }
    }
}
