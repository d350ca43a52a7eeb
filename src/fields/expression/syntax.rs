//! The text of an expression, parsed as SQL.
//!
//! The parser sees only the tokens and the keywords that expressions have, so a field may be called
//! `time`, `user` or `order`, and a mistake is found at its own place.

use std::any::TypeId;
use std::fmt;

use sqlparser::ast::Expr;
use sqlparser::dialect::{Dialect, DuckDbDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer, Word};

use crate::fields::units;
use crate::{Error, Result, excerpt};

const MAX_LEN: usize = 10_000;
/// The parser recurses once for each parenthesis, call and `case`.
const MAX_DEPTH: usize = 50;

#[rustfmt::skip]
const KEYWORDS: [Keyword; 23] = {
    use Keyword::*;
    [
        AND, OR, NOT, IN, BETWEEN, LIKE, ILIKE, ESCAPE, IS, DISTINCT, FROM, NULL, TRUE, FALSE, CASE,
        WHEN, THEN, ELSE, END, CAST, TRY_CAST, AS, NoKeyword,
    ]
};

/// DuckDB's, in which a name may also be `@time`, `$3` or `spans.0.ms`.
#[derive(Debug)]
struct Expressions;

impl Dialect for Expressions {
    fn dialect(&self) -> TypeId {
        TypeId::of::<DuckDbDialect>()
    }

    fn is_identifier_start(&self, it: char) -> bool {
        it.is_alphabetic() || "_@$".contains(it)
    }

    fn is_identifier_part(&self, it: char) -> bool {
        it.is_alphanumeric() || "_@$.".contains(it)
    }

    fn supports_numeric_literal_underscores(&self) -> bool {
        true
    }

    fn is_reserved_for_identifier(&self, keyword: Keyword) -> bool {
        keyword != Keyword::NoKeyword
    }

    // The parser's own order has `||` with `*`, and `like` below `=`.
    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        let joins = parser.peek_token_ref().token == Token::StringConcat;
        joins.then(|| Ok(self.prec_value(Precedence::PlusMinus) - 1))
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        match precedence {
            Precedence::Between | Precedence::Like => DuckDbDialect.prec_value(Precedence::Eq) + 1,
            _ => DuckDbDialect.prec_value(precedence),
        }
    }
}

/// `NAME=EXPR`. A place in it is the offset of a byte.
#[derive(Clone, Copy)]
pub struct Text<'a>(pub &'a str);

impl Text<'_> {
    /// Parses what follows `start`.
    pub fn parse(self, start: usize) -> Result<Expr> {
        if self.0.len() > MAX_LEN {
            let reason = format!("it is longer than {MAX_LEN} bytes");
            return Err((self.refusal(0, reason)).with_hint("cut it into several fields"));
        }
        // With blanks for the name, the parser's lines and columns are those of the whole.
        let blank = " ".repeat(self.0[..start].chars().count()) + &self.0[start..];
        let tokens = Tokenizer::new(&Expressions, &blank).tokenize_with_location();
        let tokens = tokens.map_err(|error| {
            let is_open =
                ["Unterminated", "Expected close"].map(|it| error.message.starts_with(it));
            let reason = match is_open.contains(&true) {
                true => "a quote is not closed".into(),
                false => excerpt(error.message.to_lowercase().as_bytes()),
            };
            self.refusal(self.place(error.location), reason)
        })?;
        let mut parser = Parser::new(&Expressions)
            .with_recursion_limit(MAX_DEPTH + 1)
            .with_tokens_with_locations(self.plain_tokens(tokens)?);
        let whole = parser.parse_expr().map_err(|error| self.explain(error))?;
        match parser.peek_token_ref() {
            next if next.token == Token::EOF => Ok(whole),
            next => Err(self.stray(next)),
        }
    }

    /// The tokens, with what is special in them spelled in a way that the parser knows.
    fn plain_tokens(self, mut tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
        use Token::*;
        tokens.retain(|it| !matches!(it.token, Whitespace(_)));
        let (mut plain, mut rest) = (Vec::<TokenWithSpan>::new(), &tokens[..]);
        while let [first, after @ ..] = rest {
            let names_type = plain.last().is_some_and(|it| match &it.token {
                Word(word) => word.keyword == Keyword::AS,
                other => *other == DoubleColon,
            });
            let mut push = |token| plain.push(TokenWithSpan::new(token, first.span));
            let bare = match &first.token {
                Word(word) if word.quote_style.is_none() => word.value.to_ascii_lowercase(),
                _ => String::new(),
            };
            let touches = after
                .first()
                .is_some_and(|it| it.span.start == first.span.end);
            let next = [0, 1].map(|at| after.get(at).map(|it| &it.token));
            let taken = match (&first.token, &bare[..], next) {
                (Number(width, false), _, [Some(Word(unit)), _]) if names_type && touches => {
                    push(name(format!("{width}{}", unit.value)));
                    1
                }
                (Number(width, false), ..) if names_type => {
                    push(name(width.clone()));
                    0
                }
                (Word(word), ..) if names_type => {
                    push(name(word.value.clone()));
                    0
                }
                (_, "$", [Some(Minus), Some(Number(from_end, false))]) => {
                    push(name(format!("$-{from_end}")));
                    2
                }
                (_, "interval", [Some(Number(text, _) | SingleQuotedString(text)), unit]) => {
                    let whole = unit.map(|unit| format!("{text} {unit}").to_lowercase());
                    let whole = whole.filter(|it| units::duration(it.as_bytes(), &mut Vec::new()));
                    let taken = 1 + usize::from(whole.is_some());
                    cast(whole.unwrap_or(text.clone()), "duration")
                        .into_iter()
                        .for_each(push);
                    taken
                }
                (_, "date" | "timestamp" | "timestamptz", [Some(SingleQuotedString(text)), _]) => {
                    cast(text.clone(), &bare).into_iter().for_each(push);
                    1
                }
                (Word(word), ..) => {
                    let keyword = KEYWORDS.into_iter().find(|it| *it == word.keyword);
                    let mut word = word.clone();
                    word.keyword = keyword.unwrap_or(Keyword::NoKeyword);
                    push(Word(word));
                    0
                }
                (
                    Number(_, false)
                    | SingleQuotedString(_)
                    | Comma
                    | Period
                    | LParen
                    | RParen
                    | DoubleColon
                    | Plus
                    | Minus
                    | Mul
                    | Div
                    | DuckIntDiv
                    | Mod
                    | StringConcat
                    | Eq
                    | DoubleEq
                    | Neq
                    | Lt
                    | LtEq
                    | Gt
                    | GtEq,
                    ..,
                ) => {
                    push(first.token.clone());
                    0
                }
                _ => return Err(self.stray(first)),
            };
            rest = &after[taken..];
        }
        Ok(plain)
    }

    /// The refusal of a token that cannot stand where it does.
    fn stray(self, token: &TokenWithSpan) -> Error {
        let shown = excerpt(token.token.to_string().as_bytes());
        let at = self.place(token.span.start);
        let error = self.refusal(at, format!("'{shown}' cannot stand here"));
        error.with_hint(match token.token {
            Token::Colon => "in an expression a modifier is a cast, as in took::duration",
            Token::Tilde => "write regexp_matches(text, 'regex')",
            Token::Overlap | Token::ExclamationMark => "the words are and, or, not",
            Token::RParen => "it closes no '('",
            Token::Word(_) => {
                "put text in 'single quotes', and an unusual name in \"double quotes\"; \
                 a unit needs a cast, as in '5m'::duration"
            }
            _ => "the operators are + - * / // % || = != < <= > >= and or not in between like",
        })
    }

    fn explain(self, error: ParserError) -> Error {
        let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error
        else {
            return self.refusal(0, format!("it is nested more than {MAX_DEPTH} deep"));
        };
        // The parser has its place only in its message.
        let located = message
            .rsplit_once(" at Line: ")
            .and_then(|(reason, place)| {
                let (line, column) = place.split_once(", Column: ")?;
                let location = Location::new(line.parse().ok()?, column.parse().ok()?);
                Some((reason, self.place(location)))
            });
        let (reason, at) = located.unwrap_or((&message, self.0.len()));
        let reason = (reason.replacen("Expected:", "expected", 1))
            .replace("found: EOF", "but it ends")
            .replace("found:", "but found");
        self.refusal(at, excerpt(reason.as_bytes()))
    }

    fn place(self, location: Location) -> usize {
        let lines = self.0.split_inclusive('\n');
        let before = lines.take(location.line.saturating_sub(1) as usize);
        let start: usize = before.map(str::len).sum();
        let column = location.column.saturating_sub(1) as usize;
        let offset = self.0[start..].char_indices().nth(column);
        offset.map_or(self.0.len(), |it| start + it.0)
    }

    pub fn start_of(self, span: Span) -> usize {
        self.place(span.start)
    }

    /// The text around `at` and a caret under it, each after a line end.
    pub fn caret(self, at: usize) -> String {
        const SHOWN: usize = 60;
        let (before, after) = self.0.split_at(at);
        let hidden = before.chars().count().saturating_sub(SHOWN);
        let plain = |it: char| if it.is_control() { ' ' } else { it };
        let dots = |is_cut| if is_cut { "..." } else { "" }.chars();
        let before: String =
            (dots(hidden > 0).chain(before.chars().skip(hidden).map(plain))).collect();
        let is_cut = after.chars().nth(SHOWN).is_some();
        let after: String = (after.chars().take(SHOWN).map(plain).chain(dots(is_cut))).collect();
        let indent = before.chars().count();
        format!("\n  {before}{after}\n  {:indent$}^", "")
    }

    pub fn refusal(self, at: usize, reason: impl fmt::Display) -> Error {
        Error::usage(format!("invalid expression: {reason}{}", self.caret(at)))
    }
}

fn name(value: String) -> Token {
    Token::Word(Word {
        value,
        quote_style: None,
        keyword: Keyword::NoKeyword,
    })
}

/// `'text'::kind`.
fn cast(text: String, kind: &str) -> [Token; 3] {
    let text = Token::SingleQuotedString(text);
    [text, Token::DoubleColon, name(kind.into())]
}
