//! Storing what an import says about items.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use forage_data::{Fields, ItemId, is_hidden, mirror_hidden};

use super::batch::Described;
use super::numbering::Numbering;
use super::pace::Paced;
use super::provisional::Provisional;
use super::spill::Scratch;
use super::staging::StagedFile;
use crate::names::Names;
use crate::{Result, Withheld};

const PAGE: usize = 256;
const HIDDEN: &str = "hidden";
/// Marks an item that was hidden only because a catalogue lacked it, so that the next one to have it shows it again.
const DROPPED: &str = "dropped_from_catalogue";

/// Sets the fields that the file has and keeps the rest, so that titles and vectors may come in separate files.
/// Returns the items that it lists.
pub(super) fn store_items(tx: &Paced, scratch: &Scratch, file: &mut StagedFile) -> Result<HashSet<ItemId>> {
    let (mut listed, counts, mut withheld) = (HashSet::default(), &mut file.report.counts, Withheld::default());
    // Names and fields are committed together, so that no server meets a hidden item before it is hidden.
    file.in_order.for_each_page(scratch, |items: Vec<Described<String>>| {
        let names = Vec::from_iter(items.iter().map(|item| (Names::Items, &*item.id)));
        let ids = Vec::from_iter(tx.intern_all(&names)?.into_iter().map(ItemId));
        let (stored, mut changed, mut cleared) = (tx.fields_of(&ids)?, BTreeMap::new(), BTreeSet::new());
        for (id, item) in ids.into_iter().zip(&items) {
            let (old, mut given) = (changed.get(&id).unwrap_or(&stored[&id]), item.fields());
            // The further rows of a product's variants are blank where they do not differ.
            let is_first = listed.insert(id);
            given.retain(|_, value| is_first || !value.is_null());
            let fields = updated(old, given, is_hidden(old) && withheld.contains(tx, id)?);
            cleared.extend(old.keys().filter(|name| !fields.contains_key(*name)).cloned());
            let has_changed = fields != *old || old.is_empty();
            *if is_first && has_changed { &mut counts.stored } else { &mut counts.already_present } += 1;
            if has_changed {
                changed.insert(id, fields);
            }
        }
        tx.set_fields(&changed)?;
        tx.keep_former_fields(cleared)?;
        tx.give_way()
    })?;
    Ok(listed)
}

fn updated(old: &Fields, mut given: Fields, is_withheld: bool) -> Fields {
    mirror_hidden(&mut given);
    let mut fields = old.clone();
    if fields.shift_remove(DROPPED).is_some() {
        fields.shift_remove(HIDDEN);
    }
    fields.extend(given);
    if is_withheld {
        fields.insert(HIDDEN.to_owned(), true.into());
    }
    fields.retain(|_, value| !value.is_null());
    fields
}

/// Counts the items that have fields and are not hidden, but are not `listed`, and hides them if it `replaces`.
pub(super) fn missing_items(tx: &Paced, listed: &HashSet<ItemId>, replaces: bool) -> Result<u64> {
    let mut missing = 0;
    let unlisted = (0..tx.item_count()? as u32).map(ItemId).filter(|item| !listed.contains(item));
    for page in Vec::from_iter(unlisted).chunk_by(|a, b| a.index() / PAGE == b.index() / PAGE) {
        let mut hidden = BTreeMap::new();
        for (id, item) in (page[0].0..).map(ItemId).zip(tx.items(page[0], PAGE)?) {
            if page.binary_search(&id).is_ok() && !item.fields.is_empty() && !is_hidden(&item.fields) {
                missing += 1;
                if replaces {
                    let marks = [HIDDEN, DROPPED].map(|name| (name.to_owned(), true.into()));
                    hidden.insert(id, Fields::from_iter(item.fields.into_iter().chain(marks)));
                }
            }
        }
        tx.set_fields(&hidden)?;
        tx.give_way()?;
    }
    Ok(missing)
}

/// Gives the items that have no title the one from an event log.
pub(super) fn store_titles(tx: &Paced, scratch: &Scratch, numbering: &Numbering, file: &StagedFile) -> Result<()> {
    file.titles.for_each_page(scratch, |titles: Vec<(Provisional, String)>| {
        let titles = BTreeMap::from_iter(titles.into_iter().map(|(item, title)| (numbering.item(item), title)));
        let mut untitled = tx.fields_of(&Vec::from_iter(titles.keys().copied()))?;
        untitled.retain(|item, fields| fields.insert("title".to_owned(), titles[item].clone().into()).is_none());
        tx.set_fields(&untitled).and_then(|()| tx.give_way())
    })
}
