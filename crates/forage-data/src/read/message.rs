//! One message of a webhook, read by the mapping that an export of such messages has.

use serde_json::{Value, json};

use super::mapping::Mapping;
use super::role::{Content, Role};
use crate::{EventRules, Fields, number_from_json};

/// The events in a message of Segment's e-commerce specification, which RudderStack shares: one for each product, with
/// the fields of the HTTP API. Any other message has none.
pub fn segment_events(message: &Value) -> impl Iterator<Item = Fields> + '_ {
    let mapping = Mapping::named("Segment", Content::Events);
    let paths = |role| mapping.columns.get(&role).into_iter().flat_map(|names| names.iter());
    let list = paths(Role::Item).filter_map(|path| find(message, path.split_once("[]")?.0, 0)?.as_array()).next();
    (0..list.map_or(0, Vec::len).max(1)).filter_map(move |at| {
        let get = |role| paths(role).find_map(|path| find(message, path, at));
        let (item, kind) = (get(Role::Item)?, get(Role::Type)?.as_str()?);
        get(Role::User).or(get(Role::Session))?;
        let quantity = get(Role::Quantity).and_then(|quantity| number_from_json(quantity).ok()?);
        let price = get(Role::Price).and_then(|price| price.as_f64().or_else(|| price.as_str()?.parse().ok()));
        let event = json!({
            "user": get(Role::User),
            "session": get(Role::Session),
            "item": item,
            "type": kind,
            "value": quantity,
            "amount": price.and_then(|price| EventRules::default().amount_at(price, kind, quantity)),
            "time": get(Role::Time),
            "id": message["messageId"].as_str().map(|id| format!("{id}/{at}")),
        });
        event.as_object().cloned()
    })
}

/// What a path such as `properties.products[].sku` leads to, with `at` in the brackets, unless it is null or empty.
fn find<'a>(message: &'a Value, path: &str, at: usize) -> Option<&'a Value> {
    let pointer = format!("/{}", path.replace("[]", &format!("/{at}")).replace('.', "/"));
    message.pointer(&pointer).filter(|value| !value.is_null() && *value != "")
}
