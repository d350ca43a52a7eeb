//! Turns a parsed expression into terms. What SQL can say in several ways, these say in one.

use std::thread;

use sqlparser::ast::{
    self, BinaryOperator, CaseWhen, CastKind, DataType, Expr, FunctionArg, FunctionArgExpr,
    FunctionArguments, Ident, InTarget, ObjectName, UnaryOperator,
};

use super::arguments::{Operation, Term, Terms};
use super::choice::Chooser;
use super::function::Function;
use super::regex;
use super::syntax::Text;
use crate::fields::arithmetic::{Arithmetic, MAX_DIGITS};
use crate::fields::condition::Operator;
use crate::fields::constant::Constant;
use crate::fields::number::Number;
use crate::fields::spec::{Field, MODIFIERS};
use crate::fields::value::Value;
use crate::memory::MIB;
use crate::{Error, Result, excerpt};

/// The most operations that lead one to the next. Evaluation recurses once for each.
pub const MAX_CHAIN: usize = 200;

/// Without optimization the parser takes 70 KiB for each level, more in all than most threads have.
const PARSER_STACK: usize = 16 * MIB;

/// The terms of the expression that follows `start`.
pub fn of(text: Text<'_>, start: usize) -> Result<Vec<Term>> {
    let read = || {
        let (list, at) = (Vec::new(), start);
        let mut terms = Terms { text, list, at };
        let whole = terms.read(&text.parse(start)?, 0)?;
        terms.list.truncate(whole + 1);
        Ok(terms.list)
    };
    thread::scope(|scope| {
        let parser = thread::Builder::new().stack_size(PARSER_STACK);
        let outcome = parser.spawn_scoped(scope, read)?.join();
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

impl Terms<'_> {
    fn read(&mut self, expression: &Expr, depth: usize) -> Result<usize> {
        if depth > MAX_CHAIN {
            let reason = format!("it has a chain of more than {MAX_CHAIN} operations");
            return Err(self.text.refusal(self.at, reason));
        }
        let depth = depth + 1;
        match expression {
            Expr::Nested(inner) => self.read(inner, depth),
            Expr::Identifier(name) => self.field(std::slice::from_ref(name)),
            Expr::CompoundIdentifier(names) => self.field(names),
            Expr::Value(value) => self.value(value, ""),
            Expr::UnaryOp { op, expr } => self.unary(op, expr, depth),
            Expr::BinaryOp { left, op, right } => {
                let arguments = [self.read(left, depth)?, self.read(right, depth)?];
                self.binary(op, arguments)
            }
            Expr::Function(call) => self.function(call, depth),
            Expr::Cast {
                kind,
                expr,
                data_type: DataType::Custom(name, modifiers),
                format: None,
            } if modifiers.is_empty() => {
                let value = self.read(expr, depth)?;
                let value = self.cast(value, name)?;
                Ok(match kind {
                    CastKind::TryCast => self.choose(Chooser::Try, &[value]),
                    _ => value,
                })
            }
            Expr::Case {
                operand,
                conditions,
                else_result,
                ..
            } => self.case(
                operand.as_deref(),
                conditions,
                else_result.as_deref(),
                depth,
            ),
            _ => self.predicate(expression, depth),
        }
    }

    fn predicate(&mut self, expression: &Expr, depth: usize) -> Result<usize> {
        let (truth, is_negated) = match expression {
            Expr::IsNull(value) | Expr::IsNotNull(value) => {
                let value = self.read(value, depth)?;
                let is_null = self.call(Function::IsNull, &[value]);
                (is_null, matches!(expression, Expr::IsNotNull(_)))
            }
            Expr::IsTrue(value) => (self.is(value, true, depth)?, false),
            Expr::IsNotTrue(value) => (self.is(value, true, depth)?, true),
            Expr::IsFalse(value) => (self.is(value, false, depth)?, false),
            Expr::IsNotFalse(value) => (self.is(value, false, depth)?, true),
            Expr::IsDistinctFrom(a, b) | Expr::IsNotDistinctFrom(a, b) => {
                let pair = [self.read(a, depth)?, self.read(b, depth)?];
                let is_same = self.is_same(pair);
                (is_same, matches!(expression, Expr::IsDistinctFrom(..)))
            }
            Expr::In {
                expr,
                target: InTarget::List(items),
                negated,
                ..
            } => {
                let (value, mut tests) = (self.read(expr, depth)?, Vec::new());
                for item in items {
                    let item = self.read(item, depth)?;
                    tests.push(self.compare(Operator::Equal, [value, item]));
                }
                (self.choose(Chooser::Or, &tests), *negated)
            }
            Expr::Between {
                expr,
                negated,
                low,
                high,
            } => {
                let value = self.read(expr, depth)?;
                let (low, high) = (self.read(low, depth)?, self.read(high, depth)?);
                let above = self.compare(Operator::AtLeast, [value, low]);
                let below = self.compare(Operator::AtMost, [value, high]);
                (self.choose(Chooser::And, &[above, below]), *negated)
            }
            Expr::Like {
                negated,
                expr,
                pattern,
                escape_char,
                ..
            }
            | Expr::ILike {
                negated,
                expr,
                pattern,
                escape_char,
                ..
            } => {
                let (value, pattern) = (self.read(expr, depth)?, self.read(pattern, depth)?);
                let escape = escape_char.as_ref().map(|it| self.read(it, depth));
                let ignores_case = matches!(expression, Expr::ILike { .. });
                let function = self.like(pattern, escape.transpose()?, ignores_case)?;
                (self.call(function, &[value]), *negated)
            }
            _ => return Err(self.unknown()),
        };
        Ok(match is_negated {
            true => self.call(Function::Not, &[truth]),
            false => truth,
        })
    }

    fn is(&mut self, value: &Expr, truth: bool, depth: usize) -> Result<usize> {
        let value = self.read(value, depth)?;
        let truth = self.constant(Constant::Truth(truth));
        Ok(self.is_same([value, truth]))
    }

    /// Whether two values are equal, or both NULL.
    fn is_same(&mut self, pair: [usize; 2]) -> usize {
        let is_equal = self.compare(Operator::Equal, pair);
        let are_null = pair.map(|it| self.call(Function::IsNull, &[it]));
        let are_null = self.choose(Chooser::And, &are_null);
        self.choose(Chooser::Coalesce, &[is_equal, are_null])
    }

    fn like(&self, pattern: usize, escape: Option<usize>, ignores_case: bool) -> Result<Function> {
        let text = self.fixed_text(pattern, "a pattern").map_err(|error| {
            error.with_hint("contains, starts_with and ends_with take any text")
        })?;
        let escape = escape.map(|it| self.fixed_text(it, "an escape"));
        let regex = regex::of_like(
            &text,
            &escape.transpose()?.unwrap_or_default(),
            ignores_case,
        );
        let regex = regex.map_err(|reason| self.refusal(pattern, reason))?;
        Ok(Function::Matches(self.pattern(pattern, &regex)?))
    }

    fn unknown(&self) -> Error {
        let reason = "what starts here or after it is not part of expressions";
        self.text.refusal(self.at, reason)
    }

    fn field(&mut self, names: &[Ident]) -> Result<usize> {
        self.at = self.text.start_of(names[0].span);
        let parts: Vec<_> = names.iter().map(|it| &it.value[..]).collect();
        let name = parts.join(".");
        let is_digits = |it: &&str| it.trim_start_matches('-').parse::<u64>().is_ok();
        let spelling = match name.strip_prefix('$').filter(is_digits) {
            _ if names.iter().any(|it| it.quote_style.is_some()) => format!("\"{name}\""),
            Some(number) => number.into(),
            None => name,
        };
        let words = "and or not in between like is case when then else".split(' ');
        if let Some(word) = { words }.find(|it| it.eq_ignore_ascii_case(&spelling)) {
            let reason = format!("expected an expression, but found {word}");
            return Err(self.text.refusal(self.at, reason));
        }
        let field = spelling.parse::<Field>().map_err(|it| self.placed(&it))?;
        Ok(self.push(Operation::Field(field.keeping_json()), &[]))
    }

    /// `error`, at the latest place.
    fn placed(&self, error: &Error) -> Error {
        let placed = self.text.refusal(self.at, error);
        error.hint().into_iter().fold(placed, Error::with_hint)
    }

    fn value(&mut self, value: &ast::ValueWithSpan, sign: &str) -> Result<usize> {
        self.at = self.text.start_of(value.span);
        let constant = match &value.value {
            ast::Value::Null => Constant::NULL,
            &ast::Value::Boolean(truth) => Constant::Truth(truth),
            ast::Value::SingleQuotedString(text) => Constant::Text(text.as_bytes().into()),
            ast::Value::Number(digits, _) => {
                let digits = format!("{sign}{}", digits.replace('_', ""));
                let number = Number::parse(digits.as_bytes()).ok_or_else(|| {
                    let reason = format!("a number may have at most {MAX_DIGITS} digits");
                    self.text.refusal(self.at, reason)
                })?;
                Value::Number(number).into()
            }
            _ => return Err(self.unknown()),
        };
        Ok(self.constant(constant))
    }

    fn unary(&mut self, operator: &UnaryOperator, operand: &Expr, depth: usize) -> Result<usize> {
        if let (UnaryOperator::Minus, Expr::Value(value)) = (operator, operand)
            && matches!(value.value, ast::Value::Number(..))
        {
            return self.value(value, "-");
        }
        let operand = self.read(operand, depth)?;
        let sign = match operator {
            UnaryOperator::Not => return Ok(self.call(Function::Not, &[operand])),
            UnaryOperator::Minus => -1,
            UnaryOperator::Plus => 1,
            _ => return Err(self.unknown()),
        };
        let sign = self.constant(sign);
        Ok(self.call(Function::Arithmetic(Arithmetic::Multiply), &[operand, sign]))
    }

    fn binary(&mut self, operator: &BinaryOperator, arguments: [usize; 2]) -> Result<usize> {
        use BinaryOperator::*;
        self.at = self.list[arguments[0]].at;
        let mut compare = |operator| Ok(self.compare(operator, arguments));
        let function = match operator {
            Eq => return compare(Operator::Equal),
            NotEq => return compare(Operator::NotEqual),
            Lt => return compare(Operator::Less),
            LtEq => return compare(Operator::AtMost),
            Gt => return compare(Operator::Greater),
            GtEq => return compare(Operator::AtLeast),
            And => return Ok(self.choose(Chooser::And, &arguments)),
            Or => return Ok(self.choose(Chooser::Or, &arguments)),
            StringConcat => Function::Concat,
            Plus => Function::Arithmetic(Arithmetic::Add),
            Minus => Function::Arithmetic(Arithmetic::Subtract),
            Multiply => Function::Arithmetic(Arithmetic::Multiply),
            Divide => Function::Arithmetic(Arithmetic::Divide),
            DuckIntegerDivide => Function::Arithmetic(Arithmetic::DivideWhole),
            Modulo => Function::Arithmetic(Arithmetic::Remainder),
            _ => return Err(self.unknown()),
        };
        Ok(self.call(function, &arguments))
    }

    fn case(
        &mut self,
        operand: Option<&Expr>,
        branches: &[CaseWhen],
        otherwise: Option<&Expr>,
        depth: usize,
    ) -> Result<usize> {
        let operand = operand.map(|it| self.read(it, depth)).transpose()?;
        let mut arguments = Vec::new();
        for branch in branches {
            let when = self.read(&branch.condition, depth)?;
            arguments.push(operand.map_or(when, |it| self.compare(Operator::Equal, [it, when])));
            arguments.push(self.read(&branch.result, depth)?);
        }
        arguments.push(match otherwise {
            Some(value) => self.read(value, depth)?,
            None => self.constant(Constant::NULL),
        });
        Ok(self.choose(Chooser::Case, &arguments))
    }

    /// The name of a function or a type.
    fn name(&mut self, name: &ObjectName) -> Result<String> {
        let [part] = &name.0[..] else {
            return Err(self.unknown());
        };
        let name = part.as_ident().ok_or_else(|| self.unknown())?;
        self.at = self.text.start_of(name.span);
        Ok(name.value.clone())
    }

    fn function(&mut self, call: &ast::Function, depth: usize) -> Result<usize> {
        let name = self.name(&call.name)?.to_ascii_lowercase();
        let (FunctionArguments::List(list), at) = (&call.args, self.at) else {
            return Err(self.unknown());
        };
        self.check_call(&name, list.args.len())?;
        let mut arguments = Vec::new();
        for argument in &list.args {
            arguments.push(match (argument, list.duplicate_treatment) {
                (FunctionArg::Unnamed(FunctionArgExpr::Expr(it)), None) => self.read(it, depth)?,
                _ => return Err(self.unknown()),
            });
        }
        self.at = at;
        self.named_call(&name, &arguments)
    }

    fn cast(&mut self, value: usize, kind: &ObjectName) -> Result<usize> {
        let mut name = self.name(kind)?;
        // `1M` is a size, and `1m` a minute.
        if !name.starts_with(|it: char| it.is_ascii_digit()) {
            name.make_ascii_lowercase();
        }
        let modifier = match &name[..] {
            "varchar" | "text" | "string" => return Ok(self.call(Function::Text, &[value])),
            "boolean" | "bool" => return Ok(self.choose(Chooser::And, &[value])),
            "int" | "integer" | "bigint" | "hugeint" => {
                return Ok(self.round(Arithmetic::Round, value, 0));
            }
            "double" | "float" | "real" | "decimal" | "numeric" => "num",
            "timestamp" | "timestamptz" | "datetime" => "time",
            "date" => "day",
            modifier => modifier,
        };
        if let Operation::Field(field) | Operation::Cast(field) = &mut self.list[value].operation
            && !field.is_bucket()
            && let Some(Ok(modified)) = field.with_modifier(modifier)
        {
            *field = modified;
            return Ok(value);
        }
        let Some(field) = Field::computed("").with_modifier(modifier) else {
            let reason = format!("unknown type '{}'", excerpt(name.as_bytes()));
            let hint =
                format!("the types are int, varchar, boolean and the modifiers: {MODIFIERS}");
            return Err(self.text.refusal(self.at, reason).with_hint(hint));
        };
        let field = field.map_err(|it| self.placed(&it))?;
        self.at = self.list[value].at;
        Ok(self.push(Operation::Cast(field), &[value]))
    }
}
