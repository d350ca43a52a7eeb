//! The functions of times. The calendar is that of the job's zone.

use super::call::Call;
use super::numbers::{TIME_SCALE, decimal, instant, scaled};
use crate::fields::cell::{Cell, Span};
use crate::fields::spec::FieldType;
use crate::fields::time::TimeFormat;

/// The decimals of a millisecond that a time has.
const MS_SCALE: u8 = TIME_SCALE - 3;

#[derive(Clone, Copy)]
pub enum Part {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    /// Monday is 1.
    Weekday,
}

pub fn part(call: &mut Call<'_, '_>, part: Part) {
    call.each(|call, row| {
        let (local, more_years) = call.time(0, row)?.local(&call.context.clock.zone);
        let number = match part {
            Part::Year => local.year() + more_years,
            Part::Month => local.month().into(),
            Part::Day => local.day().into(),
            Part::Hour => local.hour().into(),
            Part::Minute => local.minute().into(),
            Part::Weekday => local.weekday().to_monday_one_offset().into(),
        };
        Ok(Cell::SmallNumber(number.into(), 0))
    });
}

/// The seconds since 1970, or those of a duration.
pub fn epoch(call: &mut Call<'_, '_>) {
    if call.arguments[0].kind == FieldType::Duration {
        return call.each(|call, row| call.number(0, row));
    }
    call.each(|call, row| {
        let nanoseconds = call.time(0, row)?.nanoseconds();
        Ok(decimal(call, nanoseconds, TIME_SCALE))
    });
}

/// The same in rounded milliseconds; and the time that a number of them is.
pub fn epoch_ms(call: &mut Call<'_, '_>) {
    let is_duration = call.arguments[0].kind == FieldType::Duration;
    call.each(|call, row| {
        let is_time = matches!(call.cell(0, row), Cell::Time(_) | Cell::Bucket(_));
        let nanoseconds = match (!is_time).then(|| call.number(0, row)) {
            Some(Ok(seconds)) if is_duration => scaled(call, row, seconds, TIME_SCALE)?,
            Some(Ok(number)) => {
                let nanoseconds = scaled(call, row, number, MS_SCALE)?;
                return instant(call, row, nanoseconds, &number);
            }
            _ => call.time(0, row)?.nanoseconds(),
        };
        let rounded = (nanoseconds + nanoseconds.signum() * 500_000) / 1_000_000;
        Ok(decimal(call, rounded, 0))
    });
}

pub fn format(call: &mut Call<'_, '_>, format: &TimeFormat) {
    let mut last = None::<(_, Span)>;
    call.each(|call, row| {
        let before = call.context.copies.len();
        let (time, context) = (call.time(0, row)?, &mut *call.context);
        // In a busy log, most stamps are the one before. Each record still has its own copy.
        let span = match last {
            Some((last_time, span)) if last_time == time => context.copy(span, row),
            _ => Span::made(context.copies, |to| {
                format.write(time, &context.clock.zone, to)
            }),
        };
        // What does not fit is taken out of the copies again.
        let fits = call.context.copies.len() - before <= call.room(row);
        last = fits.then_some((time, span));
        Ok(Cell::OtherText(span))
    });
}
