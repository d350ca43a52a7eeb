//! Puts rows together from the entries of their stored columns, and writes them.

use std::io;

use super::encodings::span_of;
use super::leaf::Leaf;
use super::scalar::Scalar;
use super::text;
use super::tree::{Kind, Node};
use crate::input::container::{RowWriter, Spelling, damaged};
use crate::memory::KIB;
use crate::simd::digits;

/// Long text is escaped so much at a time.
const STEP: usize = 4 * KIB;

/// Reads the values of one node of the tree.
pub(super) struct Assembler {
    node: Node,
    /// One for each of the node's.
    leaves: Vec<Leaf>,
    /// For each column of the schema, where it is among those that are marked inside the node.
    positions: Vec<Option<usize>>,
    text: Vec<u8>,
}

impl Assembler {
    pub(super) fn new(node: Node, leaves: Vec<Leaf>, positions: Vec<Option<usize>>) -> Self {
        Self {
            node,
            leaves,
            positions,
            text: Vec::new(),
        }
    }

    /// Writes the next value as JSON.
    pub(super) fn write_json(&mut self, rows: &mut RowWriter<'_>) -> io::Result<()> {
        if self.leaves.is_empty() {
            return rows.text(b"{}");
        }
        let mut writer = JsonWriter {
            first_leaf: self.node.leaves.start,
            leaves: &mut self.leaves,
            positions: &self.positions,
            text: &mut self.text,
            rows,
        };
        writer.node(&self.node)
    }

    /// Writes the next value with no quotes or escapes, as that of the wanted column at `position`.
    #[inline(always)]
    pub(super) fn write_bare(
        &mut self,
        position: usize,
        rows: &mut RowWriter<'_>,
    ) -> io::Result<()> {
        let (start, leaf) = (rows.len(), &mut self.leaves[0]);
        let spelling = match self.node.kind {
            Kind::Scalar(scalar) => match leaf.take()? {
                Some(word) => write_scalar(scalar, word, leaf.bytes(), &mut self.text, rows)?,
                None => return Ok(()),
            },
            _ => {
                let is_null = leaf.definition()? < self.node.defined;
                self.write_json(rows)?;
                if is_null {
                    return Ok(());
                }
                Spelling::Json
            }
        };
        rows.mark(position, start, spelling);
        Ok(())
    }

    /// Fails if anything is left after the last row.
    pub(super) fn finish(&mut self) -> io::Result<()> {
        for leaf in &mut self.leaves {
            if leaf.has_entry()? {
                return Err(leaf.blame(damaged("it has too many values")));
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn write_scalar(
    scalar: Scalar,
    word: u64,
    bytes: &[u8],
    text: &mut Vec<u8>,
    rows: &mut RowWriter<'_>,
) -> io::Result<Spelling> {
    match scalar {
        Scalar::Text => {
            let span = span_of(word);
            (rows.start_of(&bytes[span.start..], span.len())).map(|()| Spelling::Text)
        }
        Scalar::Integer if word < 100_000_000 => {
            let (digits, len) = digits::text(word);
            rows.short(&digits, len).map(|()| Spelling::Number)
        }
        _ => {
            text.clear();
            let spelling = scalar.write(word, bytes, text);
            rows.text(text).map(|()| spelling)
        }
    }
}

struct JsonWriter<'a, 'r> {
    /// The index in the file of the first of `leaves`.
    first_leaf: usize,
    leaves: &'a mut [Leaf],
    positions: &'a [Option<usize>],
    text: &'a mut Vec<u8>,
    rows: &'a mut RowWriter<'r>,
}

impl JsonWriter<'_, '_> {
    fn leaves_of(&mut self, node: &Node) -> &mut [Leaf] {
        &mut self.leaves[node.leaves.start - self.first_leaf..node.leaves.end - self.first_leaf]
    }

    /// Writes what stands for a node with nothing in it, of which each column has one entry.
    fn empty(&mut self, node: &Node, text: &[u8]) -> io::Result<()> {
        for leaf in self.leaves_of(node) {
            leaf.take()?;
        }
        self.rows.text(text)
    }

    #[inline]
    fn mark(&mut self, node: &Node, start: usize, spelling: Spelling) {
        if let Some(position) = node.column.and_then(|it| *self.positions.get(it)?) {
            self.rows.mark(position, start, spelling);
        }
    }

    #[inline(always)]
    fn node(&mut self, node: &Node) -> io::Result<()> {
        match node.kind {
            Kind::Scalar(scalar) => self.scalar(node, scalar, false),
            _ => self.nested(node),
        }
    }

    fn nested(&mut self, node: &Node) -> io::Result<()> {
        let (start, definition) = (self.rows.len(), self.leaves_of(node)[0].definition()?);
        match &node.kind {
            _ if definition < node.defined => return self.empty(node, b"null"),
            Kind::Struct(members) => {
                for member in members {
                    self.rows.text(&member.opening)?;
                    self.node(&member.node)?;
                }
                self.rows.short(b"}", 1)?;
            }
            Kind::List { key, .. } if definition == node.defined => {
                self.empty(node, if key.is_some() { b"{}" } else { b"[]" })?;
            }
            Kind::List {
                key,
                item,
                repeated,
            } => self.items(key.as_deref(), item, *repeated)?,
            Kind::Scalar(scalar) => return self.scalar(node, *scalar, false),
            Kind::Variant => {
                let reason = "it has a column of the type VARIANT, which kway does not read: name the fields that you need";
                return Err(io::Error::other(reason));
            }
        }
        self.mark(node, start, Spelling::Json);
        Ok(())
    }

    fn items(&mut self, key: Option<&Node>, item: &Node, repeated: u8) -> io::Result<()> {
        let [mut opening, closing] = if key.is_some() { *b"{}" } else { *b"[]" };
        loop {
            self.rows
                .short(&[std::mem::replace(&mut opening, b',')], 1)?;
            if let Some(key) = key {
                match key.kind {
                    Kind::Scalar(scalar) => self.scalar(key, scalar, true),
                    _ => Err(damaged("a map's key is repeated")),
                }?;
                self.rows.short(b":", 1)?;
            }
            self.node(item)?;
            if self.leaves_of(item)[0].repetition()? < repeated {
                return self.rows.short(&[closing], 1);
            }
        }
    }

    /// A key is a string, whatever its type.
    #[inline]
    fn scalar(&mut self, node: &Node, scalar: Scalar, is_key: bool) -> io::Result<()> {
        let leaf = &mut self.leaves[node.leaves.start - self.first_leaf];
        let Some(word) = leaf.take()? else {
            return self.rows.text(if is_key { b"\"\"" } else { b"null" });
        };
        self.text.clear();
        let (value, mut spelling) = match scalar {
            Scalar::Text => (&leaf.bytes()[span_of(word)], Spelling::Text),
            _ => {
                let spelling = scalar.write(word, leaf.bytes(), self.text);
                (&self.text[..], spelling)
            }
        };
        let quotes = usize::from(is_key || spelling == Spelling::Text);
        self.rows.short(b"\"", quotes)?;
        let start = self.rows.len();
        if spelling == Spelling::Text && text::needs_escapes(value) {
            let mut escaped = Vec::new();
            for part in value.chunks(STEP) {
                escaped.clear();
                text::escaped(part, &mut escaped);
                self.rows.text(&escaped)?;
            }
            spelling = Spelling::Escaped;
        } else {
            self.rows.text(value)?;
        }
        self.mark(node, start, spelling);
        self.rows.short(b"\"", quotes)
    }
}
