//! Reads the fields of a few dozen records at a time: find all, filter all, convert all.
//!
//! Each step is a tight loop that knows its format or its type, so nothing is decided per record,
//! and the steps' results are still in the cache for the next. A column is filled only for the
//! records that something asks it for. Faults are only noted here; the reader acts on them in
//! record order.

use super::cell::{Cell, Cells};
use super::column::{ColumnRows, Context};
use super::condition::{Judge, Outcome};
use super::finder::Workspace;
use super::graph::{Graph, Step};
use super::options::BadRecords;
use super::plan::Plan;
use super::query::Query;
use super::scan::{BATCH, Line, bits, low_bits, notes};
use super::spec::FieldType;
use crate::simd::Block;

/// What one thread knows of its latest batch. In each mask, a record is a bit.
pub struct Batch {
    pub space: Workspace,
    /// One for each of the plan's columns.
    pub cells: Vec<Cells>,
    /// Those that are not blank, and match the regex.
    pub records: u64,
    /// Those of them that no filter leaves out.
    pub passed: u64,
    /// Those with a bad value that matters.
    pub bad: u64,
    /// Those, and any with a note.
    pub unusual: u64,
    /// For each bad record, the first such value.
    pub culprits: Cells,
    /// One for each column, as the next is.
    progress: Vec<Progress>,
    judges: Vec<Option<Judge>>,
    /// Whether a bad value counts as no value.
    keeps_bad: bool,
    /// Whether any slot may lie in the copies.
    has_copies: bool,
    spare: Vec<u8>,
}

/// The records for which a column is filled, and those of them whose cell is bad.
#[derive(Clone, Copy, Default)]
struct Progress {
    filled: u64,
    bad: u64,
}

/// What a batch is read from, and how.
#[derive(Clone, Copy)]
struct Source<'a> {
    graph: &'a Graph,
    plan: &'a Plan,
    lines: &'a [Line<'a>],
}

impl Batch {
    pub fn new(query: &Query) -> Self {
        let nodes = &query.graph.nodes;
        let keeps_bad = query.options.bad_records == Some(BadRecords::Keep);
        let judges = nodes.iter().map(|node| match &node.step {
            Step::Judge(filters, _) => Some(Judge::new(filters, keeps_bad)),
            _ => None,
        });
        Self {
            space: Workspace::new(&query.options),
            cells: vec![[Cell::None; BATCH]; nodes.len()],
            records: 0,
            passed: 0,
            bad: 0,
            unusual: 0,
            culprits: [Cell::None; BATCH],
            progress: vec![Progress::default(); nodes.len()],
            judges: judges.collect(),
            keeps_bad,
            has_copies: false,
            spare: Vec::new(),
        }
    }

    pub fn read(&mut self, query: &Query, plan: &Plan, lines: &[Line<'_>]) {
        let (space, all) = (&mut self.space, low_bits(lines.len()));
        plan.finder.find(lines, space);
        self.unusual = !Block::load(&space.notes).eq(0) & all;
        let others = bits(self.unusual).filter(|&row| space.notes[row] & notes::NOT_A_RECORD != 0);
        self.records = others.fold(all, |records, row| records ^ 1 << row);
        self.has_copies = !space.scratch.copies.is_empty();
        self.progress.fill(Progress::default());

        let graph = &query.graph;
        let source = Source { graph, plan, lines };
        (self.passed, self.bad) = (self.records, 0);
        if let Some(column) = graph.filter {
            let outcome = self.judge(source, column, self.records);
            self.passed = outcome.passed;
            self.blame(column, outcome.bad);
        }
        for column in 0..query.fields.len() {
            let bad = self.fill(source, column, self.passed);
            self.blame(column, bad);
        }
        self.unusual |= self.bad;
    }

    /// What a huge record needed is not kept on every thread.
    pub fn shrink(&mut self) {
        self.space.shrink();
        self.spare.clear();
        self.spare.shrink_to(1 << 16);
    }

    /// Notes that the bad cells of `column` in `rows` matter.
    #[inline]
    fn blame(&mut self, column: usize, rows: u64) {
        for row in bits(rows & !self.bad) {
            self.culprits[row] = self.cells[column][row];
        }
        self.bad |= rows;
    }

    /// Makes sure that `column` has the cells of `rows`, and returns a bit for each that is bad.
    fn fill(&mut self, source: Source<'_>, column: usize, rows: u64) -> u64 {
        let new = rows & !self.progress[column].filled;
        if new != 0 {
            let bad = match &source.graph.nodes[column].step {
                Step::Read => self.read_column(source, column, new),
                Step::Judge(..) => self.fill_truths(source, column, new),
            };
            self.progress[column].filled |= new;
            self.progress[column].bad |= bad;
        }
        self.progress[column].bad & rows
    }

    fn read_column(&mut self, source: Source<'_>, index: usize, wanted: u64) -> u64 {
        let (Source { plan, lines, .. }, space) = (source, &mut self.space);
        let (column, cells) = (&plan.columns[index], &mut self.cells[index]);
        let rows = ColumnRows {
            slots: &space.slots[column.slot..],
            width: plan.finder.width(),
            cells,
            wanted,
            has_copies: self.has_copies,
        };
        let mut context = Context {
            lines,
            copies: &mut space.scratch.copies,
            spare: &mut self.spare,
            clock: &plan.clock,
        };
        let bad = column.read_all(rows, &mut context);
        if column.kind != FieldType::Level {
            return bad;
        }
        // Loggers make up levels, and a record is no worse for that.
        for row in bits(bad) {
            cells[row] = Cell::None;
            space.notes[row] |= notes::ODD_LEVEL;
        }
        self.unusual |= bad;
        0
    }

    fn fill_truths(&mut self, source: Source<'_>, column: usize, rows: u64) -> u64 {
        let Outcome { passed, mut bad } = self.judge(source, column, rows);
        if self.keeps_bad {
            self.blame(column, std::mem::take(&mut bad));
        }
        let cells = &mut self.cells[column];
        for row in bits(rows & !bad) {
            cells[row] = Cell::Truth(passed >> row & 1 == 1);
        }
        bad
    }

    /// Applies the filters of `column`, and fills only its bad cells.
    fn judge(&mut self, source: Source<'_>, column: usize, rows: u64) -> Outcome {
        let (Step::Judge(_, leaves), Some(mut judge)) =
            (&source.graph.nodes[column].step, self.judges[column].take())
        else {
            panic!("a column that is no condition was judged");
        };
        let test = |leaf: usize| source.plan.test(leaves[leaf]);
        let outcome = judge.run(rows, |leaf, rows, tester| {
            self.fill(source, leaves[leaf], rows);
            let (cells, copies) = (&self.cells[leaves[leaf]], &self.space.scratch.copies);
            tester.test(test(leaf), rows, source.lines, cells, copies)
        });
        for row in bits(outcome.bad) {
            let leaf = judge.culprit(row);
            let (cell, read) = (
                self.cells[leaves[leaf]][row],
                &source.plan.columns[leaves[leaf]],
            );
            self.cells[column][row] = match cell.span() {
                Some(span) => read.bad(span, test(leaf).wanted()),
                None => cell,
            };
        }
        self.judges[column] = Some(judge);
        outcome
    }
}
