//! The text that the cells of a batch refer to, and new text that is made from it.

use super::arithmetic::Arithmetic;
use super::cell::{Cell, Span};
use super::scan::{Line, MADE};
use super::time::{Clock, Zone};
use super::value::Value;

/// What the cells of a batch refer to, and what converting them takes.
pub struct Context<'a> {
    pub lines: &'a [Line<'a>],
    pub copies: &'a mut Vec<u8>,
    /// For text on its way from the copies to their end.
    pub spare: &'a mut Vec<u8>,
    pub clock: &'a Clock,
}

impl Context<'_> {
    #[inline(always)]
    pub fn bytes(&self, span: Span, row: usize) -> &[u8] {
        span.bytes(self.lines[row].text, self.copies)
    }

    #[inline(always)]
    pub fn value(&self, cell: &Cell, row: usize) -> Value<'_> {
        cell.value(self.lines[row].text, self.copies)
    }

    /// The text that `cell` prints as.
    #[inline]
    pub fn printed(&mut self, cell: &Cell, row: usize) -> Span {
        match *cell {
            Cell::Bad(span, _) => span,
            _ => (cell.span()).unwrap_or_else(|| self.print(cell, row, &self.clock.zone)),
        }
    }

    #[inline(never)]
    fn print(&mut self, cell: &Cell, row: usize, zone: &Zone) -> Span {
        self.spare.clear();
        (cell.value(self.lines[row].text, self.copies)).write(zone, self.spare);
        Span::made(self.copies, |to| to.extend_from_slice(self.spare))
    }

    /// Appends the text at `span` to the copies.
    #[inline]
    pub fn copy(&mut self, span: Span, row: usize) -> Span {
        Span::made(self.copies, |to| match span.is_made() {
            true => to.extend_from_within(span.start - MADE..span.end - MADE),
            false => to.extend_from_slice(&self.lines[row].text[span.start..span.end]),
        })
    }

    /// The text that `write` makes of `span`.
    #[inline]
    pub fn rewrite(
        &mut self,
        span: Span,
        row: usize,
        write: impl FnOnce(&[u8], &mut Vec<u8>),
    ) -> Span {
        span.rewritten(self.lines[row].text, self.copies, self.spare, write)
    }

    /// `operation` on two cells that are numbers, unless that takes too many digits.
    pub fn calculate(
        &mut self,
        operation: Arithmetic,
        cells: [&Cell; 2],
        row: usize,
    ) -> Option<Cell> {
        let values = cells.map(|it| it.value(self.lines[row].text, self.copies));
        let [Value::Number(a), Value::Number(b)] = values else {
            return Some(Cell::None);
        };
        let result = operation.apply(a, b, self.spare).ok()?;
        Some(Cell::of(
            result.map_or(Value::None, Value::Number),
            self.copies,
        ))
    }
}
