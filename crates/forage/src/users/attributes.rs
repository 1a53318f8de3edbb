//! Users' attributes and context, as the traits that put them into segments.

use forage_data::{Fields, UserId};
use forage_policy::click::Trait;
use forage_store::{Error as StoreError, Transaction};
use serde_json::Value;

use crate::api::Result;
use crate::catalog::{elements, kind_named};

/// The attribute under which a user's latest context is stored.
const CONTEXT: &str = "context";
/// The most traits that are taken from one user's attributes, which bounds what a request costs.
const MOST_TRAITS: usize = 24;

/// The traits of stored attributes. Where the context has the same name as an attribute, the context holds.
pub(crate) fn stored_traits(attributes: &Fields) -> Vec<Trait> {
    let own = traits(attributes);
    attributes.get(CONTEXT).and_then(Value::as_object).map_or_else(|| own.clone(), |context| overlaid(&own, context))
}

/// `known`, with the attributes that `context` names replaced.
pub(crate) fn overlaid(known: &[Trait], context: &Fields) -> Vec<Trait> {
    let given = traits(context);
    let kept = known.iter().filter(|old| given.iter().all(|new| new.attribute != old.attribute));
    kept.chain(&given).copied().collect()
}

fn traits(attributes: &Fields) -> Vec<Trait> {
    let mut traits = Vec::new();
    for (name, value) in attributes.iter().flat_map(|(name, all)| elements(all).iter().map(move |one| (name, one))) {
        let text = match value {
            Value::String(text) if !text.trim().is_empty() => text.trim().to_owned(),
            Value::Number(_) | Value::Bool(_) => value.to_string(),
            _ => continue,
        };
        let mut push = |name: &str, text: &str, is_word| {
            traits.push(Trait { attribute: kind_named(name), value: kind_named(text), is_word });
        };
        match text.parse::<f64>().ok().filter(|number| number.is_finite()) {
            // A number may be a code or an amount such as an age, so it is tried both as it is and by its size.
            Some(number) => {
                push(name, &number.to_string(), false);
                push(&format!("{name}~"), &(2.0 * number.abs().max(1.0).log2()).floor().to_string(), false);
            }
            // One letter would match the gender M with the size M.
            None => push(name, &text, value.is_string() && text.chars().nth(1).is_some()),
        }
        if traits.len() >= MOST_TRAITS {
            break;
        }
    }
    traits.sort_unstable();
    traits.dedup();
    traits
}

/// Stores the context that came with an event or a tracked slate as its user's latest.
pub(crate) fn store_context(tx: &Transaction, user: UserId, context: &Fields) -> Result<()> {
    if context.is_empty() {
        return Ok(());
    }
    match tx.put_user_attributes(&[(user, Fields::from_iter([(CONTEXT.to_owned(), context.clone().into())]))]) {
        // A user whose attributes are at their limit must not cost a batch its events.
        Ok(_) | Err(StoreError::TooManyAttributes(_)) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
