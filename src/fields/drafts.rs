//! Whether a log's record can be judged, and printed, before all its lines have come.

use super::formats::RecordFormat;
use super::graph::{Node, Step};
use super::query::Query;
use super::spec::{FieldSource, Role};

/// Whether a record that passes the filters of `query` with its first lines would with all of
/// them, and has the same selected fields.
pub fn are_sound(query: &Query, format: RecordFormat) -> bool {
    let (nodes, options) = (&query.graph.nodes, &query.options);
    let mut lasting = Vec::new();
    if let Some(Node {
        step: Step::Judge(filters),
        inputs: leaves,
        ..
    }) = query.graph.filter.map(|it| &nodes[it])
    {
        let lasts = filters.iter().flat_map(|filter| {
            (0..filter.comparisons().len()).map(|index| filter.lasts_with_more_lines(index))
        });
        lasting.extend(leaves.iter().zip(lasts).filter(|it| it.1).map(|it| *it.0));
    }
    let is_settled = |(column, node): (usize, &Node)| {
        let grows = match &node.field.source {
            _ if !matches!(node.step, Step::Read) => false,
            FieldSource::Line | FieldSource::Role(Role::Message) => true,
            FieldSource::Name(name) if name == "message" => true,
            FieldSource::Name(name) if name.contains('.') => return false,
            FieldSource::Columns(_) => return false,
            _ => false,
        };
        !grows || lasting.contains(&column) && node.field.kind.is_none() && !node.field.pattern
    };
    matches!(format, RecordFormat::Log | RecordFormat::Syslog)
        && options.record_start.is_none()
        && options.regex.is_none()
        && options.columns.is_empty()
        && nodes.iter().enumerate().all(is_settled)
}
