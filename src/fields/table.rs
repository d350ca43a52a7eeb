//! The header of a CSV or TSV file, and the dialect that it shows.

use super::column::lowercase_from;
use super::detect::Head;
use super::format::RecordFormat;
use super::framing::without_cr;
use super::scan::csv::Dialect;
use crate::input::Framer;

/// In the order that settles a tie.
const SEPARATORS: [u8; 4] = *b",;\t|";
const SAMPLED_ROWS: usize = 20;

/// What the start of a CSV or TSV file says about it.
#[derive(Clone)]
pub struct Table {
    pub dialect: Dialect,
    /// The first row as it came, without its terminator.
    pub first_row: Vec<u8>,
    /// That row's cells.
    pub names: Vec<Vec<u8>>,
    /// The bytes before that row.
    pub preamble_len: usize,
    /// The bytes up to the second row.
    pub header_len: usize,
    /// How many of the rows sampled after the first have as many cells, and how many do not.
    pub rows_that_fit: usize,
    pub rows_that_do_not: usize,
}

impl Table {
    /// `None` if the head has no row. With no `format`, cells may be quoted.
    pub fn read(
        head: Head<'_>,
        format: Option<RecordFormat>,
        separator: Option<u8>,
    ) -> Option<Self> {
        let has_quotes = format != Some(RecordFormat::Tsv);
        // Excel reads and writes a first line that names the separator.
        let declared = match head.bytes {
            [b's', b'e', b'p', b'=', separator, b'\n', ..] => Some((*separator, 6)),
            [b's', b'e', b'p', b'=', separator, b'\r', b'\n', ..] => Some((*separator, 7)),
            _ => None,
        };
        let (declared, start) = declared.unzip();
        let known = separator.or(declared).or((!has_quotes).then_some(b'\t'));
        let separators = known.as_ref().map_or(&SEPARATORS[..], std::slice::from_ref);
        let with = |separator, has_quotes| {
            let dialect = Dialect {
                separator,
                has_quotes,
                is_spaced: false,
            };
            let read = |dialect| Self::in_dialect(head, start.unwrap_or(0), dialect, separators);
            // People type `name, score`, and then their rows in the same way.
            read(dialect).and_then(|table| match &table.names[..] {
                [_, rest @ ..]
                    if has_quotes
                        && !rest.is_empty()
                        && rest.iter().all(|name| name.starts_with(b" ")) =>
                {
                    read(Dialect {
                        is_spaced: true,
                        ..dialect
                    })
                }
                _ => Some(table),
            })
        };
        let tables = separators
            .iter()
            .rev()
            .filter_map(|&it| with(it, has_quotes));
        let best =
            tables.max_by_key(|it| (it.names.len() > 1, it.rows_that_fit, it.names.len()))?;
        // Tabs often come with no quoting at all, and then a quote may open a cell.
        let unquoted = with(b'\t', false).filter(|unquoted| {
            let is_tabbed = format.is_none() && best.dialect.separator == b'\t';
            is_tabbed && unquoted.rows_that_do_not < best.rows_that_do_not
        });
        unquoted.or(Some(best))
    }

    fn in_dialect(
        head: Head<'_>,
        start: usize,
        dialect: Dialect,
        separators: &[u8],
    ) -> Option<Self> {
        let mut end = start;
        let rows = std::iter::from_fn(|| {
            let (start, rest) = (end, head.bytes.get(end..).filter(|it| !it.is_empty())?);
            end += match head.terminator {
                b'\n' if dialect.has_quotes => dialect.first_record(rest),
                terminator => memchr::memchr(terminator, rest).map_or(rest.len(), |at| at + 1),
            };
            let row = &head.bytes[start..end];
            Some((
                start..end,
                row.strip_suffix(&[head.terminator]).unwrap_or(row),
            ))
        });
        let is_filler = |byte: &u8| separators.contains(byte) || byte.is_ascii_whitespace();
        let mut rows = rows.filter(|(_, row)| !row.iter().all(is_filler));
        let (place, first_row) = rows.next()?;
        let names = dialect.cells(without_cr(first_row));
        let widths = rows
            .take(SAMPLED_ROWS)
            .map(|(_, row)| dialect.cells(without_cr(row)).len());
        let (fitting, others): (Vec<_>, Vec<_>) = widths.partition(|&width| width == names.len());
        Some(Self {
            dialect,
            first_row: first_row.to_vec(),
            names,
            preamble_len: place.start,
            header_len: place.end,
            rows_that_fit: fitting.len(),
            rows_that_do_not: others.len(),
        })
    }

    /// The column called `name`. Letter case matters only between columns that differ in it alone.
    pub fn column(&self, name: &str) -> Option<usize> {
        let (name, columns) = (name.as_bytes(), || self.names.iter());
        let exact = columns().position(|column| column.trim_ascii() == name);
        exact.or_else(|| columns().position(|column| folded(column) == folded(name)))
    }

    /// Whether rows of both tables can stand under one header.
    pub fn matches(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|it| it.names.iter().map(|name| folded(name)));
        self.dialect.separator == other.dialect.separator && ours.eq(theirs)
    }
}

fn folded(name: &[u8]) -> Vec<u8> {
    let mut name = name.trim_ascii().to_vec();
    lowercase_from(0, &mut name);
    name
}
