//! Rows on a terminal: aligned columns under a header, with a bar for each row's size.
//!
//! The first rows are held back to settle the widths and the bars' scale. Any after them stream
//! through, so a table of any length takes bounded memory.

mod chart;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use self::chart::Chart;
use super::RowWriter;
use crate::fields::{Axis, Field, Value, Zone};
use crate::{Output, Result, printable};

/// The most bytes of rows that are held back.
const HELD: usize = 1 << 20;
/// No terminal shows more of a value.
const SHOWN: usize = 4096;
const GAP: usize = 2;
const LONGEST_BAR: usize = 40;
/// In a chart, small differences between neighbours are the point.
const LONGEST_CHART_BAR: usize = 100;
const SHORTEST_BAR: usize = 8;
/// A key is not cut to less than this, however narrow the terminal.
const NARROWEST_KEY: usize = "2026-03-01T14:05".len();
const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

/// What is known of a table before its first row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TableShape {
    /// How many columns, from the first, are keys.
    key_count: usize,
    bar_column: usize,
    terminal_width: usize,
    /// The key that makes it a chart.
    axis: Option<(usize, Axis)>,
}

impl TableShape {
    /// What a table's writer holds, with room for its buffer to grow.
    pub const MEMORY: usize = 2 * HELD;

    /// For the terminal that the program has. `ordered_by` are the keys, if the rows come in their
    /// order.
    pub fn new(key_count: usize, bar_column: usize, ordered_by: &[Field]) -> Self {
        let mut axes = ordered_by.iter().map(Axis::of).enumerate();
        Self {
            key_count,
            bar_column,
            terminal_width: terminal_size::terminal_size().map_or(80, |size| size.0.0.into()),
            axis: axes.find_map(|(column, axis)| Some((column, axis?))),
        }
    }
}

pub struct Table {
    labels: Vec<String>,
    shape: TableShape,
    zone: Zone,
    /// Lines of printable cells, with a tab after each.
    held: String,
    /// Where the row that is being added starts in those, and how many cells it has.
    row: (usize, usize),
    chart: Option<Chart>,
    scale: Option<Scale>,
}

/// What the first rows settle.
struct Scale {
    widths: Vec<usize>,
    bar_width: usize,
    /// The value that fills the bar.
    largest: f64,
}

impl RowWriter for Table {
    fn push(&mut self, value: Value<'_>, _: &mut Output) -> Result<()> {
        self.hold(value);
        Ok(())
    }

    fn end_row(&mut self, out: &mut Output) -> Result<()> {
        self.held.push('\n');
        if self.held.len() >= HELD {
            self.finish(out)?;
        }
        self.row = (self.held.len(), 0);
        Ok(())
    }

    fn finish(&mut self, out: &mut Output) -> Result<()> {
        self.flush(|line| out.write(line))
    }
}

impl Table {
    pub fn new(labels: &[String], shape: TableShape, zone: Zone) -> Self {
        Self {
            labels: labels.iter().map(|it| printable(it.as_bytes())).collect(),
            shape,
            zone,
            held: String::new(),
            row: (0, 0),
            chart: shape.axis.map(Chart::new),
            scale: None,
        }
    }

    fn hold(&mut self, value: Value<'_>) {
        let (start, column) = self.row;
        if let Some(chart) = self.chart.as_mut().filter(|it| it.column == column) {
            let lines = chart.lines_above(&self.held[start..], value, &self.zone);
            self.held.insert_str(start, &lines);
        }
        let mut text = Vec::new();
        match value {
            Value::Text(whole) => text.extend(whole.iter().take(SHOWN)),
            _ => value.write(&self.zone, &mut text),
        }
        self.held.extend([&*printable(&text), "\t"]);
        self.row.1 += 1;
    }

    /// Gives `write` a line for each row that is held, after the header if it is still due.
    fn flush(&mut self, mut write: impl FnMut(String) -> Result<()>) -> Result<()> {
        let rows = std::mem::take(&mut self.held);
        let is_first = self.scale.is_none();
        let scale = self.scale.take().unwrap_or_else(|| self.measure(&rows));
        if is_first {
            write(self.draw(&scale, &self.labels.join("\t"), 0.0))?;
        }
        for row in rows.lines() {
            write(self.draw(&scale, row, self.size(row)))?;
        }
        self.scale = Some(scale);
        Ok(())
    }

    fn measure(&self, rows: &str) -> Scale {
        let mut widths: Vec<_> = self.labels.iter().map(|label| label.width()).collect();
        for row in rows.lines() {
            for (width, cell) in widths.iter_mut().zip(row.split('\t')) {
                *width = cell.width().max(*width);
            }
        }
        let largest = rows.lines().map(|row| self.size(row)).fold(0.0, f64::max);
        let has_bars = self.shape.key_count > 0 && largest > 0.0;
        // Only keys are cut to fit, the widest first: a number is of no use in part.
        let used = |widths: &[usize]| widths.iter().map(|width| width + GAP).sum::<usize>();
        let least_bar = usize::from(has_bars) * SHORTEST_BAR;
        let room =
            (self.shape.terminal_width + GAP * usize::from(!has_bars)).saturating_sub(least_bar);
        widths[..self.shape.key_count]
            .iter_mut()
            .for_each(|width| *width = self.shape.terminal_width.min(*width));
        while used(&widths) > room
            && let Some(widest) = widths[..self.shape.key_count].iter_mut().max()
            && *widest > NARROWEST_KEY
        {
            *widest -= 1;
        }
        let spare = self.shape.terminal_width.saturating_sub(used(&widths));
        let longest_bar = self.shape.axis.map_or(LONGEST_BAR, |_| LONGEST_CHART_BAR);
        Scale {
            widths,
            bar_width: usize::from(has_bars) * spare.min(longest_bar),
            largest,
        }
    }

    fn size(&self, row: &str) -> f64 {
        let cell = row.split('\t').nth(self.shape.bar_column);
        cell.and_then(|cell| cell.parse().ok()).unwrap_or(0.0)
    }

    fn draw(&self, scale: &Scale, row: &str, size: f64) -> String {
        let mut out = String::new();
        for (column, (cell, &width)) in row.split('\t').zip(&scale.widths).enumerate() {
            let is_key = column < self.shape.key_count;
            // Past the rows that were measured, a key may be as long as the widest that was cut.
            let cell = if is_key {
                cut(cell, width.max(NARROWEST_KEY))
            } else {
                cell.to_owned()
            };
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            let is_bin = matches!(self.shape.axis, Some((at, Axis::Bins(_))) if at == column);
            out.extend(if is_key && !is_bin {
                [&*cell, &padding]
            } else {
                [&*padding, &cell]
            });
            out.push_str(&" ".repeat(GAP));
        }
        if size > 0.0 && scale.bar_width > 0 {
            let share = (size / scale.largest).min(1.0);
            let eighths = ((share * 8.0 * scale.bar_width as f64).round() as usize).max(1);
            out.extend([&"█".repeat(eighths / 8), EIGHTHS[eighths % 8]]);
        }
        out.trim_end_matches(' ').to_owned()
    }
}

/// `text` in at most `width` columns. Its middle goes, as paths and URLs differ at either end.
fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let fitting = |characters: &mut dyn Iterator<Item = char>, mut room: usize| -> usize {
        let len_if_it_fits = |character: char| {
            room = room.checked_sub(character.width().unwrap_or(0))?;
            Some(character.len_utf8())
        };
        characters.map_while(len_if_it_fits).sum()
    };
    let front = &text[..fitting(&mut text.chars(), width / 2)];
    let back = fitting(
        &mut text.chars().rev(),
        width.saturating_sub(front.width() + 1),
    );
    format!("{front}…{}", &text[text.len() - back..])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(width: usize) -> String {
        let shape = TableShape {
            key_count: 1,
            bar_column: 1,
            terminal_width: width,
            axis: None,
        };
        let mut table = Table::new(&["path".into(), "count".into()], shape, Zone::default());
        table.held = "/三国演义/第一回/宴桃园\t16\t\n/a\t3\t\n".into();
        flushed(table)
    }

    fn flushed(mut table: Table) -> String {
        let mut out = String::new();
        let write = |line| {
            out.extend([line, "\n".into()]);
            Ok(())
        };
        table.flush(write).unwrap();
        out
    }

    #[test]
    fn wide_characters_line_up_and_keys_are_cut_to_fit() {
        let wide = "path                     count\n\
                    /三国演义/第一回/宴桃园     16  ████████████████\n\
                    /a                           3  ███\n";
        assert_eq!(drawn(48), wide);
        let narrow = "path              count\n\
                      /三国演…/宴桃园      16  █████\n\
                      /a                    3  █\n";
        assert_eq!(drawn(30), narrow);
    }

    #[test]
    fn a_chart_shows_its_gaps_and_parts_its_series() {
        let keys = Field::list("host,ms:50").unwrap();
        let shape = TableShape {
            terminal_width: 30,
            ..TableShape::new(2, 2, &keys)
        };
        let labels = ["host", "ms", "count"].map(String::from);
        let mut table = Table::new(&labels, shape, Zone::default());
        for (host, ms, count) in [("a", 0, 4), ("a", 150, 2), ("a", 9000, 1), ("b", 50, 1)] {
            table.row = (table.held.len(), 0);
            table.hold(Value::Text(host.as_bytes()));
            table.hold(Value::Number(ms.into()));
            table.hold(Value::Number(count.into()));
            table.held.push('\n');
        }
        let wanted = "host    ms  count\n\
                      a        0      4  ███████████\n\
                      a       50\n\
                      a      100\n\
                      a      150      2  █████▌\n\
                      a        ⋮\n\
                      a     9000      1  ██▊\n\
                      \n\
                      b       50      1  ██▊\n";
        assert_eq!(flushed(table), wanted);
    }
}
