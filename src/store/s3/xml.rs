//! Reads S3's answers.

use std::io;

use roxmltree::{Document, Node};

/// Shows `take` the answer's outermost element, which must have this `name`.
pub(super) fn read<T>(
    body: &[u8],
    name: &str,
    take: impl FnOnce(Node<'_, '_>) -> io::Result<T>,
) -> io::Result<T> {
    // A slow answer starts with spaces, to keep the connection alive.
    let text = str::from_utf8(body.trim_ascii_start()).map_err(|_| malformed())?;
    match Document::parse(text) {
        Ok(document) if document.root_element().tag_name().name() == name => {
            take(document.root_element())
        }
        _ => Err(malformed()),
    }
}

pub(super) fn malformed() -> io::Error {
    io::Error::other("the server's answer is not S3's; check the endpoint")
}

pub(super) fn children<'a, 'd>(
    node: Node<'a, 'd>,
    name: &str,
) -> impl Iterator<Item = Node<'a, 'd>> {
    node.children()
        .filter(move |child| child.tag_name().name() == name)
}

/// The text of a child. Empty if there is none.
pub(super) fn text<'a>(node: Node<'a, '_>, name: &str) -> &'a str {
    children(node, name)
        .next()
        .and_then(|it| it.text())
        .unwrap_or_default()
}
