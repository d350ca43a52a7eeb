//! All that a query reads and computes, as columns that are made from one another.
//!
//! The selected fields come first. No column depends on itself, and one that is wanted twice is
//! made once.

use super::condition::{Comparison, Filter};
use super::spec::{Field, FieldSource};
use crate::Result;

/// One column.
pub struct Node {
    pub field: Field,
    pub step: Step,
    /// The test that the column is read for, which has a say in its type.
    pub comparison: Option<Comparison>,
}

/// Where a column's values come from.
pub enum Step {
    /// The record, as the field says.
    Read,
    /// Whether the record meets all these filters, whose comparisons have these columns.
    Judge(Vec<Filter>, Vec<usize>),
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    /// The column that says which records are wanted.
    pub filter: Option<usize>,
}

impl Graph {
    pub fn new(fields: &[Field], filters: &[Filter]) -> Result<Self> {
        let mut graph = Self::default();
        graph.nodes.extend(fields.iter().cloned().map(Node::read));
        for (column, field) in fields.iter().enumerate() {
            graph.nodes[column] = graph.node_for(field.clone())?;
        }
        if !filters.is_empty() {
            let node = graph.judge(Field::computed(""), filters.to_vec())?;
            graph.filter = Some(graph.push(node));
        }
        Ok(graph)
    }

    fn push(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn node_for(&mut self, field: Field) -> Result<Node> {
        match &field.source {
            FieldSource::Condition(text) => {
                let filter = Filter::from_bytes(text)?;
                self.judge(field, vec![filter])
            }
            _ => Ok(Node::read(field)),
        }
    }

    fn judge(&mut self, field: Field, filters: Vec<Filter>) -> Result<Node> {
        let mut leaves = Vec::new();
        for comparison in filters.iter().flat_map(Filter::comparisons) {
            let node = Node {
                comparison: Some(comparison.clone()),
                ..self.node_for(comparison.field.clone())?
            };
            leaves.push(self.push(node));
        }
        Ok(Node {
            step: Step::Judge(filters, leaves),
            ..Node::read(field)
        })
    }
}

impl Node {
    fn read(field: Field) -> Self {
        Self {
            field,
            step: Step::Read,
            comparison: None,
        }
    }
}
