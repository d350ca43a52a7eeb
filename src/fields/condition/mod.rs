//! Conditions on fields: `status>=500 and not (path~^/health or ip in (10.0.0.0/8))`.
//!
//! A [`Filter`] is a tree whose leaves are [`Comparison`]s. A comparison becomes a [`Test`] once
//! the type of its field in a file is known, and a [`Judge`] combines the tests' verdicts on a
//! batch of records.

mod comparison;
mod foresight;
mod judge;
mod operator;
mod parse;
mod rows;
mod rule;

use std::str::FromStr;

pub(super) use comparison::{Comparison, Setting, typed_operand};
pub(super) use judge::{Judge, Outcome};
pub(super) use operator::Operator;
pub(crate) use rows::{RowFilter, RowJudge};
pub(super) use rule::Test;

use super::spec::Field;
use crate::{Error, Result};

/// A condition that a record must meet: tests written `FIELD OP VALUE`, joined by `and`, `or`,
/// `not` and parentheses.
#[derive(Clone, Debug)]
pub struct Filter {
    text: Box<[u8]>,
    root: Node,
    comparisons: Vec<Comparison>,
}

#[derive(Clone, Debug)]
enum Node {
    /// The comparison with this index.
    Leaf(usize),
    Not(Box<Node>),
    All(Vec<Node>),
    Any(Vec<Node>),
}

impl Filter {
    /// Parses a condition whose values need not be UTF-8.
    pub fn from_bytes(text: &[u8]) -> Result<Self> {
        parse::filter(text)
    }

    /// A field that says whether a record meets the condition.
    pub(crate) fn as_field(&self) -> Field {
        Field::of_condition(&self.text)
    }

    /// The leaves, in the order in which they were written.
    pub(super) fn comparisons(&self) -> &[Comparison] {
        &self.comparisons
    }
}

impl FromStr for Filter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::from_bytes(text.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The condition in one spelling, which parses as the same condition.
    fn canonical(text: &str) -> String {
        let filter: Filter = text.parse().unwrap();
        spelled(&filter.root, &filter.comparisons)
    }

    fn spelled(node: &Node, leaves: &[Comparison]) -> String {
        let joined = |parts: &[Node], word| {
            let parts: Vec<_> = parts.iter().map(|it| spelled(it, leaves)).collect();
            format!("({})", parts.join(word))
        };
        let quoted =
            |text: &[u8]| format!("'{}'", String::from_utf8_lossy(text).replace('\'', "''"));
        let leaf = match node {
            Node::Leaf(index) => &leaves[*index],
            Node::Not(inner) => return format!("not {}", spelled(inner, leaves)),
            Node::All(parts) => return joined(parts, " and "),
            Node::Any(parts) => return joined(parts, " or "),
        };
        let field = quoted(leaf.field.to_string().as_bytes());
        let operands: Vec<_> = leaf.operands.iter().map(|it| quoted(it)).collect();
        match operator::OPERATORS.iter().rfind(|it| it.1 == leaf.operator) {
            Some((operator, _)) => format!("{field}{operator}{}", operands[0]),
            None => format!("{field} in ({})", operands.join(",")),
        }
    }

    #[test]
    fn each_spelling_has_one_meaning() {
        let cases = [
            ("a==1", "'a'='1'"),
            (" a <> 'x y' ", "'a'!='x y'"),
            (
                "a=1 OR b=2 and NOT c=3",
                "('a'='1' or ('b'='2' and not 'c'='3'))",
            ),
            ("not(a=1)or(b=~x)", "(not 'a'='1' or 'b'~'x')"),
            ("( a= or b!= )", "('a'='' or 'b'!='')"),
            ("state = OR and a=b", "('state'='OR' and 'a'='b')"),
            ("a=black-and-white", "'a'='black-and-white'"),
            ("a=x=1&&y=2", "'a'='x=1&&y=2'"),
            ("a=<2026.1@host>", "'a'='<2026.1@host>'"),
            ("a='it''s'", "'a'='it''s'"),
            ("a=it's", "'a'='it''s'"),
            (r#"a="say \"hi\" and go""#, r#"'a'='say "hi" and go'"#),
            (r#"a="C:\" or b="\d""#, r"('a'='C:\' or 'b'='\d')"),
            (r#"6="GET"#, r#"'6'='"GET'"#),
            (r#"a~"k":"v""#, r#"'a'~'"k":"v"'"#),
            ("@line~ 500 ", "'@line'~' 500 '"),
            (r"(a~(x|\))[)] )", r"'a'~'(x|\))[)]'"),
            ("Terms and Price (USD)>5", "'Terms and Price (USD)'>'5'"),
            ("not=1 and note=2", "('not'='1' and 'note'='2')"),
            ("\"not <it>\" = 1", "'not <it>'='1'"),
            ("a IN(x, 'y,z' ,f(1))", "'a' in ('x','y,z','f(1)')"),
            ("a not in (rock and roll)", "not 'a' in ('rock and roll')"),
        ];
        for (text, want) in cases {
            assert_eq!(canonical(text), want, "{text}");
            assert_eq!(canonical(want), want);
        }
    }

    #[test]
    fn a_refusal_shows_the_right_form() {
        let deep = "(".repeat(100_000);
        let cases = [
            ("", "missing"),
            ("status", "operator"),
            ("level=error or warn", "level in (error,warn)"),
            ("level=error or warn or a=1", "level=warn"),
            ("m=black and white", "\"black and white\""),
            ("a=1 and", "missing"),
            ("a=1 && b=2", "'and'"),
            ("(a=1) || b=2", "'or'"),
            ("a=>5", ">="),
            ("a =< 2026-03-01", "<="),
            ("a=>1s", ">="),
            ("a!==1", "!="),
            ("200<=status<300", " and "),
            ("a>", "no value"),
            ("(a=1", "'('"),
            ("a=1)", "')'"),
            ("(a=1) b=2", "'and'"),
            ("a='x", "quote"),
            ("a='x' b=1", "quote"),
            ("a in (1,2", "')'"),
            ("a in ()", "empty"),
            ("a in (1,,2)", "empty"),
            ("a in (10.0.0.0/33)", "network"),
            (&deep, "deep"),
        ];
        for (text, want) in cases {
            let said = format!("{:?}", text.parse::<Filter>().unwrap_err());
            assert!(said.contains(want), "{text}: {said}");
        }
    }
}
