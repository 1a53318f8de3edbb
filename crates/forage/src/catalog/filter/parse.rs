//! From the text of a filter to a [`Condition`]. An error is a phrase that follows the word "filter".

use std::cell::Cell;
use std::cmp::Ordering;

use serde_json::Value;
use sqlparser::ast::{self, BinaryOperator, Expr, InTarget, UnaryOperator};
use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

use super::condition::{Condition, Operand};
use super::scalar::scalars;
use super::{Bindings, like, references};
use crate::catalog::items::Items;

/// The longest filter.
pub(super) const MAX_FILTER_BYTES: usize = 4096;
/// The most that the values of a filter may take as JSON, each counted as often as it is used.
pub(super) const MAX_VALUES_BYTES: usize = 1 << 20;
/// The most that all of a filter's patterns may have, since each is compiled.
const MAX_PATTERN_BYTES: usize = 2 * MAX_FILTER_BYTES;
/// How deeply a filter may nest.
const MAX_FILTER_DEPTH: usize = 32;
pub(super) const PLACEHOLDER_MARKS: [char; 4] = [':', '$', '?', '@'];

/// Every other word names a field, even one that SQL reserves, such as `user` or `position`.
const KEYWORDS: [Keyword; 12] = {
    use Keyword::*;
    [AND, OR, NOT, IN, IS, NULL, TRUE, FALSE, BETWEEN, LIKE, ILIKE, ANY]
};

type Parsed<T> = Result<T, String>;

pub(super) fn parse(sql: &str, bound: Bindings, catalogue: &Items) -> Parsed<Condition> {
    translate(sql, bound, false, catalogue)
}

/// Parses a filter that is to be used later. If it `may_lack_values`, any that is missing is taken to be text.
pub(crate) fn check_filter(sql: &str, values: &Value, may_lack_values: bool, catalogue: &Items) -> Parsed<()> {
    let named = &references::references(sql, catalogue).iter().map(|one| (one.key(), "".into())).collect();
    translate(sql, Bindings { values, named }, may_lack_values, catalogue).map(drop)
}

fn translate(
    sql: &str,
    Bindings { values, named }: Bindings,
    may_lack_values: bool,
    catalogue: &Items,
) -> Parsed<Condition> {
    if sql.len() > MAX_FILTER_BYTES {
        return Err(format!(
            "is {} bytes long, and may have {MAX_FILTER_BYTES}: bind a long list as a value",
            sql.len()
        ));
    }
    let tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location();
    let mut tokens = tokens.map_err(|error| format!("cannot be read: {error}"))?;
    references::replace(&mut tokens, catalogue);
    let mut unnumbered = 0;
    for token in &mut tokens {
        match &mut token.token {
            Token::Word(word) if !KEYWORDS.contains(&word.keyword) => word.keyword = Keyword::NoKeyword,
            Token::Placeholder(name) if name == "?" => {
                unnumbered += 1;
                *name = format!("?{unnumbered}");
            }
            _ => {}
        }
    }
    let mut parser =
        Parser::new(&GenericDialect).with_recursion_limit(MAX_FILTER_DEPTH).with_tokens_with_locations(tokens);
    let expr = parser.parse_expr().and_then(|expr| parser.expect_token(&Token::EOF).map(|_| expr));
    let expr = expr.map_err(|error| match error {
        ParserError::RecursionLimitExceeded => too_deep(),
        ParserError::ParserError(why) | ParserError::TokenizerError(why) => format!("cannot be read: {why}"),
    })?;
    Translator { values, named, may_lack_values, catalogue, bound_bytes: Cell::new(0), pattern_bytes: Cell::new(0) }
        .condition(&expr, 0)
}

fn too_deep() -> String {
    format!("nests more than {MAX_FILTER_DEPTH} deep")
}

// It does not quote the part, because printing a long chain of operators could overflow the stack.
fn unsupported<T>() -> Parsed<T> {
    Err("may only compare fields and values, with =, !=, <, <=, >, >=, IN, BETWEEN, LIKE, ILIKE and IS, and join \
         these with AND, OR and NOT"
        .to_owned())
}

fn negated_if(negated: bool, condition: Condition) -> Condition {
    if negated { Condition::Not(Box::new(condition)) } else { condition }
}

struct Translator<'a> {
    values: &'a Value,
    named: &'a forage_data::Fields,
    may_lack_values: bool,
    catalogue: &'a Items,
    bound_bytes: Cell<usize>,
    pattern_bytes: Cell<usize>,
}

impl Translator<'_> {
    fn condition(&self, expr: &Expr, depth: usize) -> Parsed<Condition> {
        if depth > MAX_FILTER_DEPTH {
            return Err(too_deep());
        }
        let inner = |expr| self.condition(expr, depth + 1);
        // `IS` is how to ask about a field that no item has yet.
        let is = |expr, verdict| {
            let condition = match field_name(expr) {
                Some(_) => is_set(self.operand_or_absent(expr)?),
                None => inner(expr)?,
            };
            Ok::<_, String>(Condition::Is(Box::new(condition), verdict))
        };
        Ok(match expr {
            Expr::Nested(expr) => inner(expr)?,
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => negated_if(true, inner(expr)?),
            Expr::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => {
                // A chain leans left, and is walked in a loop so that its length is not depth.
                let (mut parts, mut rest) = (Vec::new(), expr);
                while let Expr::BinaryOp { left, op: next, right } = rest
                    && next == op
                {
                    parts.push(inner(right)?);
                    rest = left;
                }
                parts.push(inner(rest)?);
                parts.reverse();
                if *op == BinaryOperator::And { Condition::All(parts) } else { Condition::Any(parts) }
            }
            Expr::BinaryOp { left, op, right } | Expr::AnyOp { left, compare_op: op, right, .. } => {
                self.comparison(left, op, right)?
            }
            Expr::IsNull(expr) => Condition::IsNull(self.operand_or_absent(expr)?),
            Expr::IsNotNull(expr) => negated_if(true, Condition::IsNull(self.operand_or_absent(expr)?)),
            Expr::IsTrue(expr) => is(expr, true)?,
            Expr::IsFalse(expr) => is(expr, false)?,
            Expr::IsNotTrue(expr) => negated_if(true, is(expr, true)?),
            Expr::IsNotFalse(expr) => negated_if(true, is(expr, false)?),
            Expr::Between { expr, negated, low, high } => {
                negated_if(*negated, Condition::Between(self.operand(expr)?, [self.operand(low)?, self.operand(high)?]))
            }
            Expr::In { expr, target, negated, .. } => negated_if(*negated, self.membership(expr, target)?),
            Expr::Like { negated, any: false, expr, pattern, escape_char: None } => {
                negated_if(*negated, self.like(expr, pattern, false)?)
            }
            Expr::ILike { negated, any: false, expr, pattern, escape_char: None } => {
                negated_if(*negated, self.like(expr, pattern, true)?)
            }
            alone => is_set(self.operand(alone)?),
        })
    }

    fn comparison(&self, left: &Expr, op: &BinaryOperator, right: &Expr) -> Parsed<Condition> {
        // On a list, `!=` means that no element is equal, and not that one differs.
        let (negated, test): (bool, fn(Ordering) -> bool) = match op {
            BinaryOperator::Eq => (false, Ordering::is_eq),
            BinaryOperator::NotEq => (true, Ordering::is_eq),
            BinaryOperator::Lt => (false, Ordering::is_lt),
            BinaryOperator::LtEq => (false, Ordering::is_le),
            BinaryOperator::Gt => (false, Ordering::is_gt),
            BinaryOperator::GtEq => (false, Ordering::is_ge),
            _ => return unsupported(),
        };
        let is_equality = matches!(op, BinaryOperator::Eq | BinaryOperator::NotEq);
        let condition = match (self.operand(left)?, self.operand(right)?) {
            (operand, Operand::Constant(list @ Value::Array(_)))
            | (Operand::Constant(list @ Value::Array(_)), operand) => {
                if !is_equality {
                    return Err(format!("cannot use {op} on a list of values"));
                }
                among(operand, &[list])
            }
            (operand, Operand::Constant(id)) | (Operand::Constant(id), operand)
                if is_equality && operand.field() == Some("item") && !id.is_null() =>
            {
                among(operand, &[id])
            }
            (left, right) => Condition::Compare(left, test, right),
        };
        Ok(negated_if(negated, condition))
    }

    fn membership(&self, expr: &Expr, target: &InTarget) -> Parsed<Condition> {
        let InTarget::List(list) = target else { return unsupported() };
        if let [only] = &list[..] {
            return self.comparison(expr, &BinaryOperator::Eq, only);
        }
        let mut values = Vec::new();
        for member in list {
            match self.operand(member)? {
                Operand::Constant(value) => values.push(value),
                Operand::Field(name) => return Err(format!("has the field {name:?} in a list of values")),
            }
        }
        Ok(among(self.operand(expr)?, &values))
    }

    fn like(&self, expr: &Expr, pattern: &Expr, ignores_case: bool) -> Parsed<Condition> {
        match self.operand(pattern)? {
            Operand::Constant(Value::String(pattern)) if pattern.len() <= MAX_FILTER_BYTES => {
                self.pattern_bytes.update(|bytes| bytes + pattern.len());
                if self.pattern_bytes.get() > MAX_PATTERN_BYTES {
                    return Err(format!("has more than {MAX_PATTERN_BYTES} bytes of patterns after LIKE"));
                }
                Ok(Condition::Like(self.operand(expr)?, like::compile(&pattern, ignores_case)?))
            }
            _ => Err(format!("needs text of at most {MAX_FILTER_BYTES} bytes after LIKE")),
        }
    }

    fn operand_or_absent(&self, expr: &Expr) -> Parsed<Operand> {
        let Some(name) = field_name(expr) else { return self.operand(expr) };
        Ok(Operand::Field(self.catalogue.field(&name).unwrap_or(name)))
    }

    fn operand(&self, expr: &Expr) -> Parsed<Operand> {
        if let Some(name) = field_name(expr) {
            return self.catalogue.field(&name).map(Operand::Field);
        }
        let number = |text: &str| {
            let exact = text.parse().ok().map(Value::Number);
            exact.or_else(|| text.parse::<f64>().ok().map(Value::from)).ok_or(format!("has the bad number {text}"))
        };
        let (sign, value) = match expr {
            Expr::Nested(inner) => return self.operand(inner),
            Expr::Value(value) => ("", &value.value),
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => match &**expr {
                Expr::Value(value) => ("-", &value.value),
                _ => return unsupported(),
            },
            _ => return unsupported(),
        };
        Ok(Operand::Constant(match (sign, value) {
            (_, ast::Value::Number(digits, _)) => number(&format!("{sign}{digits}"))?,
            ("", ast::Value::SingleQuotedString(text)) => text.as_str().into(),
            ("", ast::Value::Boolean(flag)) => (*flag).into(),
            ("", ast::Value::Null) => Value::Null,
            ("", ast::Value::Placeholder(name)) => self.bound(name)?,
            _ => return unsupported(),
        }))
    }

    fn bound(&self, placeholder: &str) -> Parsed<Value> {
        let name = placeholder.trim_start_matches(PLACEHOLDER_MARKS);
        let by_position = || self.values.get(name.parse::<usize>().ok()?.checked_sub(1)?);
        let value = self.named.get(name).or_else(|| self.values.get(name)).or_else(by_position);
        if value.is_none() && self.may_lack_values {
            return Ok("".into());
        }
        let value = value.ok_or_else(|| format!("uses {placeholder}, which is not among filter_values"))?;
        self.bound_bytes.update(|bytes| bytes + value.to_string().len());
        match self.bound_bytes.get() {
            ..=MAX_VALUES_BYTES => Ok(value.clone()),
            _ => Err(format!("uses more than {MAX_VALUES_BYTES} bytes of filter_values")),
        }
    }
}

fn field_name(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Identifier(name) => Some(name.value.clone()),
        Expr::CompoundIdentifier(path) => Some(path.iter().map(|part| &*part.value).collect::<Vec<_>>().join(".")),
        _ => None,
    }
}

/// Ids are text here as everywhere, so `7` is not the item `007`.
fn among(operand: Operand, values: &[Value]) -> Condition {
    let scalars = values.iter().flat_map(scalars);
    match operand.field() {
        Some("item") => Condition::Named(scalars.map(|id| id.text().into_owned()).collect()),
        _ => Condition::In(operand, scalars.collect()),
    }
}

/// A field on its own, such as `in_stock`.
fn is_set(operand: Operand) -> Condition {
    Condition::Compare(operand, Ordering::is_ne, Operand::Constant(0.into()))
}
