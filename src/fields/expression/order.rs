//! Comparisons of two values. Two texts compare as text; otherwise text is read as the other's type.

use std::cmp::Ordering;

use super::call::{Call, Outcome};
use crate::fields::cell::Cell;
use crate::fields::condition::Operator;
use crate::fields::spec::FieldType;
use crate::fields::time::Time;

pub fn compare(call: &mut Call<'_, '_>, operator: Operator, has_word: bool) {
    let verdicts =
        [Ordering::Less, Ordering::Equal, Ordering::Greater].map(|it| operator.accepts(it));
    let verdict = move |order: Ordering| Cell::Truth(verdicts[(order as isize + 1) as usize]);
    let (a, b) = (call.arguments[0].cells, call.arguments[1].cells);
    call.try_each(|context, row, cell| {
        *cell = verdict(match (&a[row], &b[row]) {
            (Cell::SmallNumber(a, a_scale), Cell::SmallNumber(b, b_scale))
                if a_scale == b_scale =>
            {
                a.cmp(b)
            }
            (a, b) => match (a.span(), b.span()) {
                (Some(a), Some(b)) => context.bytes(a, row).cmp(context.bytes(b, row)),
                _ => return false,
            },
        });
        true
    });
    let mut pair = Pair::default();
    call.each(|call, row| {
        let is_number = |at| {
            matches!(
                call.cell(at, row),
                Cell::SmallNumber(..) | Cell::LongNumber(_)
            )
        };
        match has_word && (is_number(0) || is_number(1)) {
            true => Ok(verdict(Ordering::Less)),
            false => Ok(verdict(pair.in_order(call, row)?.0)),
        }
    });
}

/// `greatest` or `least`, which pass over NULL.
pub fn extreme(call: &mut Call<'_, '_>, operator: Operator) {
    let mut pair = Pair::default();
    call.each(|call, row| match pair.in_order(call, row) {
        Ok((order, [a, b])) => Ok(if operator.accepts(order) { a } else { b }),
        Err(Cell::None) => match (call.cell(0, row), call.cell(1, row)) {
            (Cell::None, other) | (other, Cell::None) => Ok(*other),
            // It is text such as `-`, which is no value of the other's type.
            (text, other) | (other, text) if text.span().is_some() => Ok(*other),
            _ => Err(Cell::None),
        },
        Err(bad) => Err(bad),
    });
}

/// Gives two arguments one type.
#[derive(Default)]
struct Pair {
    /// What a constant is as a time, so that it is read once.
    times: [Option<Time>; 2],
}

impl Pair {
    #[inline]
    fn in_order(&mut self, call: &mut Call<'_, '_>, row: usize) -> Outcome<(Ordering, [Cell; 2])> {
        use Cell::{Bucket, Level, LongNumber, SmallNumber, Time, Truth};
        let given = [call.cell(0, row), call.cell(1, row)];
        let cells = match given {
            [Cell::None, _] | [_, Cell::None] => return Err(Cell::None),
            [Truth(_), _] | [_, Truth(_)] => {
                [Truth(call.truth(0, row)?), Truth(call.truth(1, row)?)]
            }
            [Time(_) | Bucket(_), _] | [_, Time(_) | Bucket(_)] => {
                let times = [self.time(call, 0, row)?, self.time(call, 1, row)?];
                let kept = |at: usize| match given[at] {
                    bucket @ Bucket(_) => *bucket,
                    _ => Time(times[at]),
                };
                return Ok((times[0].cmp(&times[1]), [kept(0), kept(1)]));
            }
            [Level(_), _] | [_, Level(_)] => [
                call.converted(given[0], row, FieldType::Level)?,
                call.converted(given[1], row, FieldType::Level)?,
            ],
            [SmallNumber(..) | LongNumber(_), _] | [_, SmallNumber(..) | LongNumber(_)] => {
                [call.number(0, row)?, call.number(1, row)?]
            }
            _ => given.map(|it| *it),
        };
        let order = match &cells {
            [Level(a), Level(b)] => a.cmp(b),
            [a, b] => call.context.value(a, row).cmp(&call.context.value(b, row)),
        };
        Ok((order, cells))
    }

    #[inline]
    fn time(&mut self, call: &mut Call<'_, '_>, argument: usize, row: usize) -> Outcome<Time> {
        if let Some(time) = self.times[argument] {
            return Ok(time);
        }
        let time = call.time(argument, row)?;
        self.times[argument] = call.arguments[argument].is_constant.then_some(time);
        Ok(time)
    }
}
