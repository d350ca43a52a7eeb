//! Works out, before any record is read, the parts of an expression that are the same for all.

use super::cell::Cell;
use super::column::Column;
use super::constant::Constant;
use super::context::Context;
use super::expression::{Allowance, Argument, Call, Operation};
use super::scan::{BATCH, Line, PADDING};
use super::spec::FieldType;
use super::time::Clock;
use crate::excerpt;

/// The value and the type of a cast or a call whose arguments are these, with these types. The
/// error says what is wrong with one of them.
pub fn fold(
    operation: &Operation,
    constants: &[(&Constant, Option<FieldType>)],
    clock: &Clock,
) -> Result<Option<(Constant, FieldType)>, String> {
    let context = &mut Context {
        lines: &[Line::new(&[0; PADDING], 0)],
        copies: &mut Vec::new(),
        spare: &mut Vec::new(),
        clock,
    };
    let kinds: Vec<_> = constants.iter().map(|it| it.1).collect();
    let given = constants
        .iter()
        .map(|it| [it.0.cell(context.copies); BATCH]);
    let (given, mut cells) = (given.collect::<Vec<_>>(), [Cell::None; BATCH]);
    let kind = match operation {
        Operation::Cast(field) => {
            let own = kinds[0].unwrap_or(FieldType::AsMarked);
            let column = Column::new(0, field, own, field.kind_given(own));
            cells = given[0];
            column.cast_all(1, &mut cells, context);
            column.kind
        }
        Operation::Call(function) => {
            let arguments = given.iter().zip(&kinds).map(|(cells, kind)| Argument {
                cells,
                kind: kind.unwrap_or(FieldType::AsMarked),
                is_constant: true,
            });
            let column = Column::plain(0, function.kind(&kinds));
            let mut call = Call {
                arguments: &arguments.collect::<Vec<_>>(),
                rows: 1,
                cells: &mut cells,
                bad: 0,
                column: &column,
                context,
                allowance: &mut Allowance::new(0),
            };
            function.apply(&mut call, &mut None);
            column.kind
        }
        _ => return Ok(None),
    };
    let constant = match cells[0] {
        Cell::Bad(span, blame) => {
            let value = excerpt(context.bytes(span, 0));
            return Err(format!("'{value}' {}", blame.wanted.complaint()));
        }
        Cell::Truth(truth) => Constant::Truth(truth),
        cell => context.value(&cell, 0).into(),
    };
    Ok(Some((constant, kind)))
}
