//! A filter's references to its request, such as `anchor.category`, `user.purchase` and `context.device`.
//!
//! Each becomes a placeholder, so its value is bound as one of `filter_values` is and can never change the condition.

use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::catalog::Items;

/// What a reference is about.
#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub(crate) enum Subject {
    Anchor,
    User,
    Context,
}

/// One reference.
pub(crate) struct Reference {
    pub subject: Subject,
    /// The field, attribute, event type or key.
    pub name: String,
}

impl Reference {
    /// The name of its placeholder, which none that a user writes can have.
    pub fn key(&self) -> String {
        format!("{}.{}", <&str>::from(self.subject), self.name)
    }

    /// The reference that these tokens start with, and how many it takes. An item's own nested field comes first.
    fn read(tokens: &[TokenWithSpan], catalogue: &Items) -> Option<(Self, usize)> {
        let word =
            |token: &TokenWithSpan| if let Token::Word(word) = &token.token { Some(word.value.clone()) } else { None };
        let subject = word(tokens.first()?)?.parse().ok()?;
        let steps = tokens[1..].chunks_exact(2).take_while(|pair| pair[0].token == Token::Period);
        let path = Vec::from_iter(steps.map_while(|pair| word(&pair[1])));
        let reference = Self { subject, name: path.join(".") };
        (!path.is_empty() && !catalogue.has_field(&reference.key())).then_some((reference, 1 + 2 * path.len()))
    }
}

/// Turns each reference into a placeholder, and returns them.
pub(super) fn replace(tokens: &mut Vec<TokenWithSpan>, catalogue: &Items) -> Vec<Reference> {
    let (mut found, mut at) = (Vec::new(), 0);
    while at < tokens.len() {
        let mut before = tokens[..at].iter().rev().map(|token| &token.token);
        let before = before.find(|token| !matches!(token, Token::Whitespace(_)));
        if let Some((reference, length)) =
            Reference::read(&tokens[at..], catalogue).filter(|_| before != Some(&Token::Period))
        {
            let mut new = vec![Token::Placeholder(format!("${}", reference.key()))];
            if matches!(before, Some(Token::Word(word)) if word.keyword == Keyword::IN) {
                new = [&[Token::LParen], &new[..], &[Token::RParen]].concat();
            }
            let span = tokens[at].span;
            tokens.splice(at..at + length, new.into_iter().map(|token| TokenWithSpan { token, span }));
            found.push(reference);
        }
        at += 1;
    }
    found
}

/// Whether it is worth looking for references. Most filters have none, and are spared the tokenizer.
pub(crate) fn may_refer(sql: &str) -> bool {
    let ends_with = |text: &str, word: &&str| {
        text.len().checked_sub(word.len()).is_some_and(|at| text.as_bytes()[at..].eq_ignore_ascii_case(word.as_bytes()))
    };
    let subjects = <Subject as strum::VariantNames>::VARIANTS;
    sql.match_indices('.').any(|(at, _)| subjects.iter().any(|word| ends_with(&sql[..at], word)))
}

/// The references in a filter. One that cannot be read has none, and is refused when it is parsed.
pub(crate) fn references(sql: &str, catalogue: &Items) -> Vec<Reference> {
    if sql.len() > super::parse::MAX_FILTER_BYTES || !may_refer(sql) {
        return Vec::new();
    }
    replace(&mut Tokenizer::new(&GenericDialect, sql).tokenize_with_location().unwrap_or_default(), catalogue)
}
