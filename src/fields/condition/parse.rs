//! The grammar of conditions.
//!
//! ```text
//! any        = all { "or" all }
//! all        = one { "and" one }
//! one        = "not" one | "(" any ")" | comparison
//! comparison = FIELD OP VALUE | FIELD [ "not" ] "in" "(" VALUE { "," VALUE } ")"
//! ```
//!
//! There are no tokens: a field or a value without quotes may hold spaces and almost any sign.

use super::comparison::{Comparison, is_quantity};
use super::operator::{OPERATORS, Operator};
use super::{Filter, Node};
use crate::fields::spec::Field;
use crate::{Error, Result, excerpt};

/// Parsing and judging recurse once for each `not` and each parenthesis.
const MAX_DEPTH: usize = 100;

const FORMS: &str = "write 'FIELD OP VALUE' in quotes, with one of = != < <= > >= ~ !~, or \
                     'FIELD in (a,b)'; join them with and, or, not";
const QUOTING: &str = "put the whole value in quotes, and double a quote inside it";

pub fn filter(text: &[u8]) -> Result<Filter> {
    let mut parser = Parser {
        text,
        rest: text,
        comparisons: Vec::new(),
    };
    let root = parser.any(0)?;
    if !parser.rest.trim_ascii().is_empty() {
        return Err(parser.leftover());
    }
    let comparisons = parser.comparisons;
    Ok(Filter {
        text: text.into(),
        root,
        comparisons,
    })
}

struct Parser<'a> {
    text: &'a [u8],
    rest: &'a [u8],
    comparisons: Vec<Comparison>,
}

impl<'a> Parser<'a> {
    fn any(&mut self, depth: usize) -> Result<Node> {
        self.joined("or", Node::Any, |parser| {
            parser.joined("and", Node::All, |parser| parser.one(depth))
        })
    }

    fn joined(
        &mut self,
        word: &str,
        join: fn(Vec<Node>) -> Node,
        part: impl Fn(&mut Self) -> Result<Node>,
    ) -> Result<Node> {
        let mut parts = vec![part(self)?];
        while let Some(rest) = after_word(self.rest, word) {
            self.rest = rest;
            parts.push(part(self)?);
        }
        Ok(match parts.len() {
            1 => parts.remove(0),
            _ => join(parts),
        })
    }

    fn one(&mut self, depth: usize) -> Result<Node> {
        if depth > MAX_DEPTH {
            let reason = format!("it is nested more than {MAX_DEPTH} deep");
            return Err(self.refusal(reason, "'a or b or c' needs no parentheses"));
        }
        // In `not = 1`, it is a field.
        let negated = after_word(self.rest, "not");
        if let Some(rest) = negated.filter(|rest| operator_at(rest.trim_ascii_start()).is_none()) {
            self.rest = rest;
            return Ok(Node::Not(Box::new(self.one(depth + 1)?)));
        }
        if !self.eat(b'(') {
            return self.comparison();
        }
        let inner = self.any(depth + 1)?;
        match self.eat(b')') {
            true => Ok(inner),
            false => Err(self.leftover()),
        }
    }

    fn comparison(&mut self) -> Result<Node> {
        let field = self.field()?;
        let leaf = Node::Leaf(self.comparisons.len());
        if let Some((is_negated, rest)) = list_at(self.rest) {
            self.rest = rest;
            let items = self.items()?;
            self.push(field, Operator::In, items)?;
            return Ok(match is_negated {
                true => Node::Not(Box::new(leaf)),
                false => leaf,
            });
        }
        let is_spaced = self.rest.first().is_some_and(u8::is_ascii_whitespace);
        let Some((operator, rest)) = operator_at(self.rest.trim_ascii_start()) else {
            return Err(self.no_operator(field.to_string().as_bytes()));
        };
        self.rest = rest;
        let value = match self.quoted(ends_value) {
            Some(value) => value,
            None => self.bare_value(&field, operator, is_spaced)?.to_vec(),
        };
        self.push(field, operator, vec![value])?;
        Ok(leaf)
    }

    fn push(&mut self, field: Field, operator: Operator, values: Vec<Vec<u8>>) -> Result<()> {
        if operator.orders() && values[0].is_empty() {
            return Err(self.refusal("it has no value", FORMS));
        }
        let comparison = Comparison::new(field, operator, values)?;
        self.comparisons.push(comparison);
        Ok(())
    }

    fn field(&mut self) -> Result<Field> {
        let ends_field =
            |rest: &[u8]| operator_at(rest.trim_ascii_start()).is_some() || list_at(rest).is_some();
        let name = match self.quoted(ends_field) {
            Some(name) => name,
            None => self.bare_field()?.to_vec(),
        };
        let name = str::from_utf8(&name).map_err(|_| self.refusal("it is not UTF-8", FORMS))?;
        name.parse()
    }

    fn bare_field(&mut self) -> Result<&'a [u8]> {
        // The first field cannot be the stray end of a value, so `Terms and Conditions` is a name.
        let is_first = self.rest.len() == self.text.len();
        let text = self.rest.trim_ascii_start();
        for at in 0..text.len() {
            let rest = &text[at..];
            if operator_at(rest).is_some() || is_gap(rest) && list_at(rest).is_some() {
                let name = text[..at].trim_ascii_end();
                self.rest = &text[name.len()..];
                return Ok(name);
            }
            if !is_first && is_gap(rest) && after_connective(rest).is_some() {
                return Err(self.no_operator(&text[..at]));
            }
        }
        Err(self.no_operator(text))
    }

    fn bare_value(&mut self, field: &Field, operator: Operator, trims: bool) -> Result<&'a [u8]> {
        let whole = self.rest;
        let (written, rest) = whole.split_at(bare_len(whole, operator.is_regex()));
        self.rest = rest;
        if operator.is_regex() {
            // A regex keeps the blanks that cannot be layout.
            return Ok(match (trims, rest) {
                (true, _) => written.trim_ascii(),
                (false, []) => written,
                (false, _) => written.trim_ascii_end(),
            });
        }
        let value = written.trim_ascii();
        // A numbered column ignores quotes, and so may well start with one: `6="GET`.
        let is_numbered = field.stem().bytes().all(|it| b"-0123456789".contains(&it));
        match (operator, value) {
            (_, [b'"' | b'\'', ..]) if !is_numbered => {
                Err(self.refusal("a quote does not end with its value", QUOTING))
            }
            (Operator::Equal, [sign @ (b'<' | b'>'), bound @ ..]) if is_quantity(bound) => {
                let (sign, bound) = (char::from(*sign), excerpt(bound.trim_ascii()));
                let hint = format!("write '{field}{sign}={bound}', or put the value in quotes");
                Err(self.refusal(format!("'={sign}' is not an operator"), hint))
            }
            (Operator::Equal | Operator::NotEqual, _) if written.starts_with(b"=") => {
                let hint = "write = or !=, and put a value that starts with '=' in quotes";
                Err(self.refusal("its operator has one '=' too many", hint))
            }
            _ if operator.orders() && value.iter().any(|it| b"<=>".contains(it)) => {
                let hint = "write two tests, as in 'n>=1 and n<5', or put the value in quotes";
                Err(self.refusal("a test has two operators", hint))
            }
            _ => Ok(value),
        }
    }

    /// The rest of a list whose `(` has been read.
    fn items(&mut self) -> Result<Vec<Vec<u8>>> {
        let ends_item = |rest: &[u8]| matches!(rest.trim_ascii_start(), [b',' | b')', ..]);
        let mut items = Vec::new();
        loop {
            items.push(match self.quoted(ends_item) {
                Some(item) => item,
                None => self.bare_item()?.to_vec(),
            });
            if self.eat(b')') {
                return Ok(items);
            }
            if !self.eat(b',') {
                return Err(self.refusal("its list lacks a ')'", FORMS));
            }
        }
    }

    fn bare_item(&mut self) -> Result<&'a [u8]> {
        let mut open = 0;
        let len = self.rest.iter().position(|byte| {
            open += i32::from(*byte == b'(') - i32::from(*byte == b')');
            open < 0 || open == 0 && *byte == b','
        });
        let (item, rest) = self.rest.split_at(len.unwrap_or(self.rest.len()));
        self.rest = rest;
        match item.trim_ascii() {
            [] => Err(self.refusal("its list has an empty item", "write \"\" for no value")),
            [b'"' | b'\'', ..] => Err(self.refusal("a quote does not end with its item", QUOTING)),
            item => Ok(item),
        }
    }

    /// Takes text in quotes, if that comes next and `ends` accepts what follows it.
    fn quoted(&mut self, ends: impl Fn(&[u8]) -> bool) -> Option<Vec<u8>> {
        // `"C:\"` closes only if its backslash is no escape.
        let readings = [false, true].into_iter();
        let mut readings = readings.filter_map(|escapes| unquote(self.rest, escapes));
        let (text, rest) = readings.find(|(_, rest)| ends(rest))?;
        self.rest = rest;
        Some(text)
    }

    fn eat(&mut self, byte: u8) -> bool {
        let rest = self.rest.trim_ascii_start().strip_prefix(&[byte]);
        rest.map(|rest| self.rest = rest).is_some()
    }

    /// What is wrong where a condition is over, but not in the way that it should be.
    fn leftover(&self) -> Error {
        let instead = |signs, word| {
            let hint = format!("write '{word}', or put the whole value in quotes");
            self.refusal(format!("'{signs}' does not join conditions"), hint)
        };
        match self.rest.trim_ascii() {
            [] => self.refusal("a '(' is not closed", FORMS),
            [b')', ..] => self.refusal("a ')' has no '('", "put a value with a ')' in quotes"),
            [b'&', b'&', ..] => instead("&&", "and"),
            [b'|', b'|', ..] => instead("||", "or"),
            rest => self.refusal(
                format!("'{}' follows a whole condition", excerpt(rest)),
                "join conditions with 'and' or 'or'",
            ),
        }
    }

    fn no_operator(&self, text: &[u8]) -> Error {
        let is_frame = |it: char| it == ')' || it.is_whitespace();
        let text = excerpt(text.trim_ascii());
        let text = text.trim_end_matches(is_frame);
        if text.is_empty() {
            return self.refusal("a condition is missing", FORMS);
        }
        let before = self.text[..self.text.len() - self.rest.len()].trim_ascii_end();
        let word = match before.last() {
            Some(b'r' | b'R') => "or",
            _ => "and",
        };
        let hint = match self.comparisons.last().and_then(Comparison::as_equality) {
            Some((field, value)) => format!(
                "write '{field}={value} {word} {field}={text}', '{field} in ({value},{text})', \
                 or for one value '{field}=\"{value} {word} {text}\"'"
            ),
            None if self.comparisons.is_empty() => FORMS.to_owned(),
            None => format!("write 'FIELD OP VALUE' after '{word}', or put the value in quotes"),
        };
        self.refusal(format!("'{text}' has no operator"), hint)
    }

    fn refusal(&self, reason: impl AsRef<str>, hint: impl AsRef<str>) -> Error {
        let (text, reason) = (excerpt(self.text), reason.as_ref());
        Error::usage(format!("invalid condition '{text}': {reason}")).with_hint(hint.as_ref())
    }
}

fn operator_at(text: &[u8]) -> Option<(Operator, &[u8])> {
    let mut operators = OPERATORS.iter();
    operators.find_map(|it| Some((it.1, text.strip_prefix(it.0.as_bytes())?)))
}

/// What follows `in (` or `not in (`, and whether it is the second.
fn list_at(text: &[u8]) -> Option<(bool, &[u8])> {
    let negated = after_word(text, "not");
    let rest = after_word(negated.unwrap_or(text), "in")?;
    let rest = rest.trim_ascii_start().strip_prefix(b"(")?;
    Some((negated.is_some(), rest))
}

/// What follows `word`, if that comes next in any letter case and is a whole word.
fn after_word<'a>(text: &'a [u8], word: &str) -> Option<&'a [u8]> {
    let (start, rest) = text.trim_ascii_start().split_at_checked(word.len())?;
    let is_whole = (rest.first()).is_none_or(|it| it.is_ascii_whitespace() || b"()".contains(it));
    (is_whole && start.eq_ignore_ascii_case(word.as_bytes())).then_some(rest)
}

/// `&&` and `||` count, so that they are refused instead of becoming part of a value.
fn after_connective(text: &[u8]) -> Option<&[u8]> {
    let mut words = ["and", "or", "&&", "||"].into_iter();
    words.find_map(|word| after_word(text, word))
}

/// Whether `text` starts with the last blank before a word.
fn is_gap(text: &[u8]) -> bool {
    matches!(text, [blank, next, ..] if blank.is_ascii_whitespace() && !next.is_ascii_whitespace())
}

fn ends_value(rest: &[u8]) -> bool {
    matches!(rest.trim_ascii_start(), [] | [b')', ..]) || after_connective(rest).is_some()
}

/// The length of the value without quotes that `text` starts with.
fn bare_len(text: &[u8], is_regex: bool) -> usize {
    let first_word = text.len() - text.trim_ascii_start().len();
    let (mut open, mut in_class, mut at) = (0, false, 0);
    while at < text.len() {
        // In `state = OR`, no condition follows the word, so it is the value.
        if is_gap(&text[at..])
            && let Some(rest) = after_connective(&text[at..])
            && !(at < first_word && ends_value(rest))
        {
            break;
        }
        match text[at] {
            b'\\' if is_regex => at += 1,
            b'[' if is_regex => in_class = true,
            b']' => in_class = false,
            b'(' if !in_class => open += 1,
            b')' if !in_class && open == 0 => break,
            b')' if !in_class => open -= 1,
            _ => {}
        }
        at += 1;
    }
    at.min(text.len())
}

/// The text in the quotes that come next, and what follows them. A doubled quote is a quote, and so
/// is one after a backslash if that `escapes`. Other backslashes stay, for a regex's sake.
fn unquote(text: &[u8], escapes: bool) -> Option<(Vec<u8>, &[u8])> {
    let [quote @ (b'"' | b'\''), rest @ ..] = text.trim_ascii_start() else {
        return None;
    };
    let (mut inside, mut rest) = (Vec::new(), rest);
    loop {
        rest = match rest {
            [] => return None,
            [first, second, rest @ ..]
                if second == quote && (first == quote || escapes && *first == b'\\') =>
            {
                inside.push(*quote);
                rest
            }
            [first, rest @ ..] if first == quote => return Some((inside, rest)),
            [first, rest @ ..] => {
                inside.push(*first);
                rest
            }
        };
    }
}
