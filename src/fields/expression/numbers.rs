//! Arithmetic on a batch. A time may take part in a sum or a difference, whose numbers are seconds.

use super::call::{Call, Outcome};
use crate::fields::arithmetic::{Arithmetic, Small};
use crate::fields::cell::{Cell, Wanted};
use crate::fields::number::Number;
use crate::fields::spec::FieldType;
use crate::fields::time::{Period, Time};
use crate::fields::value::Value;

/// The decimals of a second that a time has.
pub const TIME_SCALE: u8 = 9;

pub fn calculate(call: &mut Call<'_, '_>, operation: Arithmetic) {
    use Arithmetic::{Add, Divide, DivideWhole, Multiply, Subtract};
    // Each of the commonest gets a loop of its own.
    match operation {
        Add => on_small(call, |a, b| Add.on_small(a, b)),
        Subtract => on_small(call, |a, b| Subtract.on_small(a, b)),
        Multiply => on_small(call, |a, b| Multiply.on_small(a, b)),
        _ => on_small(call, |a, b| operation.on_small(a, b)),
    }
    call.each(|call, row| {
        let is_time =
            [0, 1].map(|at| matches!(call.cell(at, row), Cell::Time(_) | Cell::Bucket(_)));
        if is_time.contains(&true) && matches!(operation, Add | Subtract) {
            return on_times(call, row, operation, is_time);
        }
        let numbers = [call.number(0, row)?, call.number(1, row)?];
        // Only whole numbers have a whole quotient in DuckDB.
        let has_fraction = |it| call.context.value(it, row).to_string().contains('.');
        match operation == DivideWhole && numbers.iter().any(has_fraction) {
            true => exact(call, row, Divide, numbers),
            false => exact(call, row, operation, numbers),
        }
    });
}

#[inline(always)]
fn on_small(call: &mut Call<'_, '_>, result: impl Fn(Small, Small) -> Option<Small>) {
    let (a, b) = (call.arguments[0].cells, call.arguments[1].cells);
    call.try_each(|_, row, cell| match (&a[row], &b[row]) {
        (&Cell::SmallNumber(a, a_scale), &Cell::SmallNumber(b, b_scale)) => {
            let result = result((a, a_scale), (b, b_scale));
            (result.map(|(mantissa, scale)| *cell = Cell::SmallNumber(mantissa, scale))).is_some()
        }
        _ => false,
    });
}

/// `operation` on two cells that are numbers.
#[inline]
pub fn exact(
    call: &mut Call<'_, '_>,
    row: usize,
    operation: Arithmetic,
    [a, b]: [Cell; 2],
) -> Outcome {
    let result = call.context.calculate(operation, [&a, &b], row);
    result.ok_or_else(|| {
        let longer = if matches!(b, Cell::LongNumber(_)) {
            b
        } else {
            a
        };
        let span = match longer {
            Cell::LongNumber(span) => span,
            _ => call.context.printed(&longer, row),
        };
        call.column.bad(span, Wanted::FewerDigits)
    })
}

fn on_times(
    call: &mut Call<'_, '_>,
    row: usize,
    operation: Arithmetic,
    is_time: [bool; 2],
) -> Outcome {
    let is_difference = operation == Arithmetic::Subtract;
    let (time, other) = if is_time[0] { (0, 1) } else { (1, 0) };
    let dates = [0, 1].map(|at| match (call.cell(at, row), call.arguments[at].kind) {
        (Cell::Bucket(day), FieldType::Bucket(Period::DAY)) => Some(*day),
        _ => None,
    });
    if let (true, [Some(a), Some(b)]) = (is_difference, dates.map(|it| it?.first_day())) {
        return Ok(Cell::SmallNumber((a - b).into(), 0));
    }
    let number = (!(is_difference && is_time[1])).then(|| call.number(other, row));
    let seconds = match number {
        Some(Ok(seconds)) => seconds,
        Some(Err(cell)) if !(is_difference && cell.is_bad()) => return Err(cell),
        _ => {
            let between = call.time(0, row)?.nanoseconds() - call.time(1, row)?.nanoseconds();
            return Ok(decimal(call, between, TIME_SCALE));
        }
    };
    // Beside a date, a number that is no duration counts days.
    if let Some(date) = dates[time].filter(|_| call.arguments[other].kind != FieldType::Duration) {
        let Cell::SmallNumber(days, 0) = seconds else {
            return Err(call.refuse(&seconds, row, Wanted::Duration));
        };
        let later = date.days_later(if is_difference {
            days.saturating_neg()
        } else {
            days
        });
        return later
            .map(Cell::Bucket)
            .ok_or_else(|| call.refuse(&seconds, row, Wanted::NearerTime));
    }
    let start = call.time(time, row)?.nanoseconds();
    let shift = scaled(call, row, seconds, TIME_SCALE)?;
    let end = if is_difference {
        start - shift
    } else {
        start + shift
    };
    instant(call, row, end, &seconds)
}

/// The time at `nanoseconds`, which were made from `source`.
pub fn instant(call: &mut Call<'_, '_>, row: usize, nanoseconds: i128, source: &Cell) -> Outcome {
    let time = Time::from_nanoseconds(nanoseconds).map(Cell::Time);
    time.ok_or_else(|| call.refuse(source, row, Wanted::NearerTime))
}

/// `number` × 10^`digits` without its fraction, as a number of nanoseconds.
pub fn scaled(call: &mut Call<'_, '_>, row: usize, number: Cell, digits: u8) -> Outcome<i128> {
    let rounded = match number {
        Cell::SmallNumber(_, scale) if scale <= digits => number,
        _ => exact(
            call,
            row,
            Arithmetic::Round,
            [number, Cell::SmallNumber(digits.into(), 0)],
        )?,
    };
    let scaled = match call.context.value(&rounded, row) {
        Value::Number(Number::Small { mantissa, scale }) => {
            Some(i128::from(mantissa) * 10i128.pow((digits - scale).into()))
        }
        long => {
            let text = long.to_string();
            let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
            let all = format!("{whole}{fraction:0<0$}", usize::from(digits));
            all.parse().ok().filter(|_| all.len() < 30)
        }
    };
    scaled.ok_or_else(|| call.refuse(&number, row, Wanted::NearerTime))
}

/// `digits` × 10^-`scale`.
pub fn decimal(call: &mut Call<'_, '_>, digits: i128, scale: u8) -> Cell {
    let number = Number::of_decimal(digits, scale, call.context.spare);
    Cell::of(Value::Number(number), call.context.copies)
}

pub fn abs(call: &mut Call<'_, '_>) {
    call.each(|call, row| match call.number(0, row)? {
        Cell::SmallNumber(mantissa, scale) if mantissa != i64::MIN => {
            Ok(Cell::SmallNumber(mantissa.abs(), scale))
        }
        number if call.context.value(&number, row) >= Value::Number(0.into()) => Ok(number),
        number => exact(
            call,
            row,
            Arithmetic::Multiply,
            [number, Cell::SmallNumber(-1, 0)],
        ),
    });
}
