//! Writing to the catalogue.

use std::collections::BTreeSet;

use foldhash::HashMap;
use forage_data::{Fields, Item};

use crate::api::Result;
use crate::catalog::edit::{check_size, overlay};
use crate::catalog::{Catalog, HIDDEN};
use crate::replica::Replica;
use crate::storage::Change;

/// What an item that is sent does to the fields that are stored.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Edit {
    Replace,
    Patch,
}

pub(crate) fn edit_items(replica: &Replica, edits: &[Item], edit: Edit) -> Result<()> {
    replica.commit(|tx| {
        // An item may be named several times, and is written once.
        let (mut items, mut places) = (Vec::new(), HashMap::default());
        for sent in edits {
            let at = *places.entry(&sent.id).or_insert(items.len());
            if at == items.len() {
                let fields = match edit {
                    Edit::Patch => tx.fields(replica.catalog.require(&sent.id)?)?,
                    Edit::Replace => Fields::new(),
                };
                items.push(Item { id: sent.id.clone(), fields });
            } else if edit == Edit::Replace {
                items[at].fields.clear();
            }
            overlay(&mut items[at].fields, sent)?;
        }
        items.iter().try_for_each(check_size)?;
        tx.keep_former_fields(lost_fields(&replica.catalog, &items))?;
        let stored = items.into_iter().map(|item| Ok((tx.put_item(&item)?, item)));
        Ok(((), Change::Items(stored.collect::<Result<_>>()?)))
    })
}

pub(crate) fn delete_item(replica: &Replica, id: &str) -> Result<()> {
    if replica.caught_up()?.catalog.find(id).is_none() {
        return Ok(());
    }
    let tombstone = Item { id: id.to_owned(), fields: Fields::from_iter([(HIDDEN.to_owned(), true.into())]) };
    edit_items(replica, &[tombstone], Edit::Replace)
}

/// The names of the fields that these items have now, and will not have once they are stored.
fn lost_fields(catalog: &Catalog, edited: &[Item]) -> BTreeSet<String> {
    let lost_by = |item: &Item| {
        let items = catalog.read();
        let names = items.find(&item.id).into_iter().flat_map(|id| items.entry(id).names());
        names.filter(|name| !item.fields.contains_key(*name)).map(String::from).collect::<Vec<_>>()
    };
    edited.iter().flat_map(lost_by).collect()
}
