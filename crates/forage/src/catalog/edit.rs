//! Laying a caller's edit over an item's fields, within the limits on an item's size.

use std::fmt::Display;

use forage_data::{Fields, Item, MAX_ID_BYTES, MAX_ROW_BYTES};
use serde_json::Value;

use crate::api::{Error, Result};

/// An item's limits. They leave room for the widest row of a spreadsheet, once it is JSON.
const MAX_FIELDS: usize = 16_384;
const MAX_BYTES: usize = 2 * MAX_ROW_BYTES;
const MAX_DEPTH: usize = 16;

fn refusal(item: &str, problem: impl Display) -> Error {
    Error::invalid("item", format!("{:?} {problem}", item.chars().take(60).collect::<String>()))
}

/// Lays an `edit` over `fields`. A null removes a field, or all those of the object that had its name.
pub(crate) fn overlay(fields: &mut Fields, edit: Item) -> Result<()> {
    let mut changes = Vec::new();
    flatten("", &edit.fields, &mut changes).map_err(|problem| refusal(&edit.id, problem))?;
    for (name, value) in changes {
        if value.is_null() {
            fields.retain(|field, _| {
                !field.strip_prefix(&name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            });
        } else {
            fields.insert(name, value.clone());
        }
    }
    Ok(())
}

fn flatten<'a>(prefix: &str, fields: &'a Fields, leaves: &mut Vec<(String, &'a Value)>) -> Result<(), String> {
    for (name, value) in fields {
        let name = format!("{prefix}{name}");
        match value {
            _ if name.len() > MAX_ID_BYTES => {
                return Err(format!("has a field whose name is over {MAX_ID_BYTES} bytes"));
            }
            _ if name == "item" => return Err("has a field called item, which is the name of its id".to_owned()),
            Value::Object(inner) => flatten(&format!("{name}."), inner, leaves)?,
            _ if leaves.len() == MAX_FIELDS => return Err(format!("has more than {MAX_FIELDS} fields")),
            _ if nests_beyond(value, MAX_DEPTH) => return Err(format!("has lists more than {MAX_DEPTH} deep")),
            _ => leaves.push((name, value)),
        }
    }
    Ok(())
}

fn nests_beyond(value: &Value, depth: usize) -> bool {
    match value {
        Value::Array(list) => depth == 0 || list.iter().any(|inner| nests_beyond(inner, depth - 1)),
        Value::Object(object) => depth == 0 || object.values().any(|inner| nests_beyond(inner, depth - 1)),
        _ => false,
    }
}

/// `bytes` is the size of its fields as JSON.
pub(crate) fn check_size(Item { id, fields }: &Item, bytes: usize) -> Result<()> {
    match fields.len() {
        count if count > MAX_FIELDS => Err(refusal(id, format_args!("may have {MAX_FIELDS} fields, not {count}"))),
        _ if bytes > MAX_BYTES => Err(refusal(id, format_args!("may have {MAX_BYTES} bytes, not {bytes}"))),
        _ => Ok(()),
    }
}
