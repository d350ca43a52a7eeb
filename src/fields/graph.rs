//! All that a query reads and computes, as columns that are made from one another.
//!
//! The selected fields come first, and nothing is made from them. Each of the other columns comes
//! after those that it is made from.

use super::clue::Clue;
use super::condition::{Comparison, Filter};
use super::constant::Constant;
use super::expression::{Chooser, Function, Let, MAX_CHAIN, Operation, Term};
use super::fold::fold;
use super::lookup::Lookup;
use super::options::Options;
use super::spec::{Field, FieldSource, FieldType};
use super::time::Clock;
use crate::{Error, Result};

/// Enough for any job, and few enough to be made by recursion.
const MAX_LETS: usize = 500;

/// One column.
pub struct Node {
    pub field: Field,
    pub step: Step,
    /// The columns that it is made from.
    pub inputs: Vec<usize>,
    /// The test that the column is read for, which has a say in its type.
    pub comparison: Option<Comparison>,
    /// The longest chain of columns that leads to it.
    depth: usize,
}

/// Where a column's values come from.
pub enum Step {
    /// The record, as the field says.
    Read,
    /// With its type, which NULL lacks.
    Constant(Constant, Option<FieldType>),
    /// The input, with the field's modifiers.
    Cast,
    Call(Function),
    Choose(Chooser),
    /// Whether the record meets all these filters. The inputs are their comparisons.
    Judge(Vec<Filter>),
    /// The table's row for the inputs as a key. Only its bad cells mean anything.
    Probe(Lookup),
    /// This column of the row that the input found, and its type.
    Fetch(Lookup, usize, FieldType),
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    /// The column that says which records are wanted.
    pub filter: Option<usize>,
    pub mentions: Vec<Mention>,
}

/// A name in an expression.
#[derive(Clone)]
pub struct Mention {
    pub name: String,
    pub is_quoted: bool,
    /// The number of its `--let`.
    pub expression: usize,
    pub column: usize,
    /// Two lines that show where it is.
    pub caret: String,
}

impl Graph {
    pub fn new(fields: &[Field], options: &Options, clock: &Clock) -> Result<Self> {
        let lets = &options.lets[..];
        if lets.len() > MAX_LETS {
            let message = format!("at most {MAX_LETS} fields can be computed");
            return Err(Error::usage(message));
        }
        let mut builder = Builder {
            graph: Self::default(),
            selected: fields.len(),
            options,
            clock,
            values: vec![Making::NotYet; lets.len()],
            probe: Making::NotYet,
        };
        let placeholders = fields.iter().map(|it| Node::new(it.clone(), Step::Read));
        builder.graph.nodes.extend(placeholders);
        for index in 0..lets.len() {
            builder.value_of(index)?;
        }
        for (column, field) in fields.iter().enumerate() {
            builder.graph.nodes[column] = builder.node_for(field.clone(), lets.len())?;
        }
        if !options.filters.is_empty() {
            let node = builder.judge(Field::computed(""), options.filters.clone())?;
            builder.graph.filter = Some(builder.push(node));
        }
        // A wrong key is refused even if no column of the table is used.
        if let Some(lookup) = &options.lookup {
            builder.probe(lookup)?;
        }
        Ok(builder.graph)
    }

    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.nodes.iter().filter_map(|node| match &node.step {
            Step::Call(function) => Some(function),
            _ => None,
        })
    }
}

impl Node {
    fn new(field: Field, step: Step) -> Self {
        Self {
            field,
            step,
            inputs: Vec::new(),
            comparison: None,
            depth: 0,
        }
    }

    fn made_of(self, inputs: Vec<usize>) -> Self {
        Self { inputs, ..self }
    }
}

/// How far a column is that is made once, when it is first needed.
#[derive(Clone, Copy)]
enum Making {
    NotYet,
    Begun,
    Done(usize),
}

struct Builder<'a> {
    graph: Graph,
    selected: usize,
    options: &'a Options,
    clock: &'a Clock,
    /// The value of each computed field.
    values: Vec<Making>,
    probe: Making,
}

impl Builder<'_> {
    fn push(&mut self, mut node: Node) -> usize {
        let nodes = &mut self.graph.nodes;
        let depths = node.inputs.iter().map(|&input| nodes[input].depth + 1);
        node.depth = depths.max().unwrap_or(0);
        nodes.push(node);
        nodes.len() - 1
    }

    /// The column of a field that something is made from. Each is read once.
    fn operand(&mut self, field: Field, visible_lets: usize) -> Result<usize> {
        let node = self.node_for(field, visible_lets)?;
        let mut others = self.graph.nodes[self.selected..].iter();
        let is_same = |it: &Node| it.comparison.is_none() && it.field.reads_as(&node.field);
        Ok(match others.position(is_same) {
            Some(index) => self.selected + index,
            None => self.push(node),
        })
    }

    /// A name is that of the last computed field before `visible_lets`, or else of a column of the
    /// table, or else of the record's own field.
    fn node_for(&mut self, mut field: Field, visible_lets: usize) -> Result<Node> {
        let name = match &field.source {
            FieldSource::Name(name) => name,
            FieldSource::Condition(text) => {
                let filter = Filter::from_bytes(text)?;
                return self.judge(field, vec![filter]);
            }
            _ => return Ok(Node::new(field, Step::Read)),
        };
        let lets = &self.options.lets[..visible_lets];
        if let Some(index) = lets.iter().rposition(|it| it.name() == name) {
            let value = self.value_of(index)?;
            field.source = FieldSource::Computed(index);
            return Ok(Node::new(field, Step::Cast).made_of(vec![value]));
        }
        let Some(lookup) = &self.options.lookup else {
            return Ok(Node::new(field, Step::Read));
        };
        match lookup.column(name) {
            Some((column, kind)) => {
                field.source = FieldSource::Computed(MAX_LETS + column);
                let step = Step::Fetch(lookup.clone(), column, kind);
                Ok(Node::new(field, step).made_of(vec![self.probe(lookup)?]))
            }
            None => match name.strip_prefix("lookup.") {
                Some(bare) => {
                    Err(Clue::of_name(bare, "the table has", &lookup.names()).refusal(name))
                }
                None => Ok(Node::new(field, Step::Read)),
            },
        }
    }

    fn judge(&mut self, field: Field, filters: Vec<Filter>) -> Result<Node> {
        let mut leaves = Vec::new();
        for comparison in filters.iter().flat_map(Filter::comparisons) {
            let mut node = self.node_for(comparison.field.clone(), self.values.len())?;
            node.comparison = Some(comparison.clone());
            leaves.push(self.push(node));
        }
        Ok(Node::new(field, Step::Judge(filters)).made_of(leaves))
    }

    fn probe(&mut self, lookup: &Lookup) -> Result<usize> {
        if let Some(column) = self.probe.begin()? {
            return Ok(column);
        }
        let keys = lookup.keys().iter();
        let keys = keys.map(|key| self.operand(key.clone(), self.values.len()));
        let keys = keys.collect::<Result<_>>()?;
        let node = Node::new(Field::computed(""), Step::Probe(lookup.clone()));
        let column = self.push(node.made_of(keys));
        self.probe = Making::Done(column);
        Ok(column)
    }

    /// The column of the whole expression of a computed field.
    fn value_of(&mut self, index: usize) -> Result<usize> {
        if let Some(column) = self.values[index].begin()? {
            return Ok(column);
        }
        let (definition, mut columns) = (&self.options.lets[index], Vec::new());
        for term in definition.terms() {
            let inputs = term.arguments.iter().map(|&it| columns[it]).collect();
            let column = self.term(index, definition, term, inputs)?;
            if self.graph.nodes[column].depth > MAX_CHAIN {
                let reason = format!("it ends a chain of more than {MAX_CHAIN} operations");
                return Err(definition.refusal(term, reason));
            }
            columns.push(column);
        }
        self.values[index] = Making::Done(columns[columns.len() - 1]);
        Ok(columns[columns.len() - 1])
    }

    fn term(
        &mut self,
        index: usize,
        whole: &Let,
        term: &Term,
        inputs: Vec<usize>,
    ) -> Result<usize> {
        let mut field = Field::computed(whole.name());
        let step = match &term.operation {
            Operation::Field(field) => {
                let column = self.operand(field.clone(), index)?;
                if let FieldSource::Name(name) = &self.graph.nodes[column].field.source {
                    self.graph.mentions.push(Mention {
                        name: name.clone(),
                        is_quoted: field.stem().starts_with('"'),
                        expression: index,
                        column,
                        caret: whole.caret(term),
                    });
                }
                return Ok(column);
            }
            Operation::Constant(constant) => Step::Constant(constant.clone(), constant.kind()),
            Operation::Cast(modifiers) => {
                field = modifiers.clone().spelled(whole.name());
                Step::Cast
            }
            Operation::Call(function) => Step::Call(function.clone()),
            &Operation::Choose(chooser) => Step::Choose(chooser),
        };
        let constants = inputs.iter().map(|&it| match &self.graph.nodes[it].step {
            Step::Constant(constant, kind) => Some((constant, *kind)),
            _ => None,
        });
        let folded = match constants.collect::<Option<Vec<_>>>() {
            Some(constants) => fold(&term.operation, &constants, self.clock),
            None => Ok(None),
        };
        let node = match folded.map_err(|reason| whole.refusal(term, reason))? {
            Some((constant, kind)) => Node::new(
                Field::computed(whole.name()),
                Step::Constant(constant, Some(kind)),
            ),
            None => Node::new(field, step).made_of(inputs),
        };
        Ok(self.push(node))
    }
}

impl Making {
    /// The column if it is made. If not, the caller makes it.
    fn begin(&mut self) -> Result<Option<usize>> {
        match *self {
            Self::Done(column) => return Ok(Some(column)),
            Self::NotYet => *self = Self::Begun,
            Self::Begun => {
                return Err(Error::usage(
                    "the key of the lookup is made from the table's own columns",
                ));
            }
        }
        Ok(None)
    }
}
