//! What makes a table by time or by bin a chart: an axis on which nothing is passed over unseen.

use crate::fields::{Axis, Value, Zone};

/// A longer gap is one line.
const LONGEST_GAP: usize = 12;
const ELLIPSIS: &str = "⋮";

/// Follows one key from row to row. A series is the rows that agree in the keys before it.
pub struct Chart {
    pub column: usize,
    axis: Axis,
    series: String,
    last: Option<Value<'static>>,
}

impl Chart {
    pub fn new((column, axis): (usize, Axis)) -> Self {
        Self {
            column,
            axis,
            series: String::new(),
            last: None,
        }
    }

    /// The lines that belong above a row which starts with the cells of `series`, then `value`: an
    /// empty one between two series, or those of the values that have no row.
    pub fn lines_above(&mut self, series: &str, value: Value<'_>, zone: &Zone) -> String {
        let last = std::mem::replace(&mut self.last, value.detached());
        if self.series != series {
            let is_first = self.series.is_empty();
            series.clone_into(&mut self.series);
            return if is_first { "" } else { "\n" }.into();
        }
        let Some((last, value)) = last.zip(self.last) else {
            return String::new();
        };
        let (low, high) = (last.min(value), last.max(value));
        let after = |&value: &Value<'_>| self.axis.next(value, zone).filter(|&next| next < high);
        let between = std::iter::successors(after(&low), after);
        let mut missing: Vec<_> = between.take(LONGEST_GAP + 1).collect();
        if missing.len() > LONGEST_GAP {
            return format!("{series}{ELLIPSIS}\t\n");
        }
        if value < last {
            missing.reverse();
        }
        let line = |value: Value<'_>| {
            let mut text = Vec::new();
            value.write(zone, &mut text);
            format!("{series}{}\t\n", String::from_utf8_lossy(&text))
        };
        missing.into_iter().map(line).collect()
    }
}
