//! Writing to the catalogue.

use std::collections::BTreeSet;

use forage_data::{Fields, Item, is_hidden, mirror_hidden};
use forage_store::{ItemRecord, Withheld};

use crate::api::{Result, usual_spelling};
use crate::catalog::edit::{check_size, overlay};
use crate::catalog::{Catalog, HIDDEN};
use crate::replica::Replica;
use crate::storage::Change;

/// What an item that is sent does to the fields that are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edit {
    /// They are all replaced, and an unknown item is added.
    Replace,
    /// Those given are changed or, if null, removed. An unknown item is passed over. Hiding an item this way
    /// outlasts any later `Replace` or import, until another patch shows it.
    Patch,
}

/// Takes the edits one at a time and keeps each as text, since a batch of vectors is many times larger as JSON values.
/// Returns the ids of the patches whose item is not known.
pub(crate) fn edit_items(
    replica: &Replica,
    edits: impl Iterator<Item = Result<Item>>,
    edit: Edit,
) -> Result<Vec<String>> {
    let catalog = &replica.caught_up()?.catalog;
    replica.commit(|tx| {
        let (mut stored, mut lost, mut unknown) = (Vec::new(), BTreeSet::new(), Vec::new());
        let mut withheld = Withheld::default();
        for sent in edits {
            let mut sent = sent?;
            mirror_hidden(&mut sent.fields);
            let known = catalog.find(&sent.id);
            let id = known.map_or_else(|| usual_spelling(&sent.id), |item| catalog.read().name(item));
            let mut item = match (known, edit) {
                (_, Edit::Replace) => Item { id, fields: Fields::new() },
                (Some(known), Edit::Patch) => Item { id, fields: tx.fields(known)? },
                (None, Edit::Patch) => {
                    unknown.push(sent.id);
                    continue;
                }
            };
            let sets_hidden = edit == Edit::Patch && sent.fields.contains_key(HIDDEN);
            overlay(&mut item.fields, sent)?;
            match known {
                Some(known) if sets_hidden => withheld.set(tx, known, is_hidden(&item.fields))?,
                Some(known) if edit == Edit::Replace && withheld.contains(tx, known)? => {
                    item.fields.insert(HIDDEN.to_owned(), true.into());
                }
                _ => {}
            }
            let record = ItemRecord::of(&item);
            check_size(&item, record.json.as_ref().map_or(0, String::len))?;
            lost.extend(lost_fields(catalog, &item));
            stored.push((tx.put_item_record(&record)?, record));
        }
        tx.keep_former_fields(lost)?;
        withheld.save(tx)?;
        Ok((unknown, Change::Items(stored)))
    })
}

pub(crate) fn delete_item(replica: &Replica, id: &str) -> Result<()> {
    let catalog = &replica.caught_up()?.catalog;
    let Some(known) = catalog.find(id) else { return Ok(()) };
    let tombstone =
        Item { id: catalog.read().name(known), fields: Fields::from_iter([(HIDDEN.to_owned(), true.into())]) };
    replica.commit(|tx| {
        // It is to come back when it is put again.
        let (mut withheld, record) = (Withheld::default(), ItemRecord::of(&tombstone));
        withheld.set(tx, known, false).and_then(|()| withheld.save(tx))?;
        tx.keep_former_fields(lost_fields(catalog, &tombstone).into_iter().collect())?;
        Ok(((), Change::Items(vec![(tx.put_item_record(&record)?, record)])))
    })
}

/// The names of the fields that an item has now, and will not have once it is stored.
fn lost_fields(catalog: &Catalog, edited: &Item) -> Vec<String> {
    let items = catalog.read();
    let names = items.find(&edited.id).into_iter().flat_map(|id| items.entry(id).names());
    names.filter(|name| !edited.fields.contains_key(*name)).map(String::from).collect()
}
