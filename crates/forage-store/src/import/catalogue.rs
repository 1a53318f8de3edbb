//! Storing what an import says about items.

use std::collections::BTreeSet;

use foldhash::HashSet;
use forage_data::{Fields, ItemId, is_hidden, mirror_hidden};

use super::numbering::{Numbering, Provisional};
use super::pace::Paced;
use super::spill::Scratch;
use super::staging::{Described, StagedFile};
use crate::{Result, Withheld};

const PAGE: usize = 256;
const HIDDEN: &str = "hidden";
/// Marks an item that was hidden only because a catalogue lacked it, so that the next one to have it shows it again.
const DROPPED: &str = "dropped_from_catalogue";

/// Sets the fields that the file has and keeps the rest, so that titles and vectors may come in separate files.
/// Returns the items that it lists.
pub(super) fn store_items(tx: &Paced, scratch: &Scratch, file: &mut StagedFile) -> Result<HashSet<ItemId>> {
    let (mut listed, mut cleared, counts) = (HashSet::default(), BTreeSet::new(), &mut file.report.counts);
    let mut withheld = Withheld::default();
    file.in_order.for_each(scratch, |item: Described<String>| {
        // Name and fields are committed together, so that no server meets a hidden item before it is hidden.
        let id = tx.intern_item(&item.id)?;
        let (old, mut given) = (tx.fields(id)?, item.fields());
        // The further rows of a product's variants are blank where they do not differ.
        let is_first = listed.insert(id);
        given.retain(|_, value| is_first || !value.is_null());
        mirror_hidden(&mut given);
        let mut fields = old.clone();
        if fields.shift_remove(DROPPED).is_some() {
            fields.shift_remove(HIDDEN);
        }
        fields.extend(given);
        if is_hidden(&old) && withheld.contains(tx, id)? {
            fields.insert(HIDDEN.to_owned(), true.into());
        }
        fields.retain(|_, value| !value.is_null());
        cleared.extend(old.keys().filter(|name| !fields.contains_key(*name)).cloned());
        let has_changed = fields != old || old.is_empty();
        *if is_first && has_changed { &mut counts.stored } else { &mut counts.already_present } += 1;
        if has_changed {
            tx.set_fields(id, &fields)?;
        }
        if tx.is_due() {
            tx.keep_former_fields(std::mem::take(&mut cleared))?;
            tx.give_way()?;
        }
        Ok(())
    })?;
    tx.keep_former_fields(cleared).map(|()| listed)
}

/// Counts the items that have fields and are not hidden, but are not `listed`, and hides them if it `replaces`.
pub(super) fn missing_items(tx: &Paced, listed: &HashSet<ItemId>, replaces: bool) -> Result<u64> {
    let mut missing = 0;
    let unlisted = (0..tx.item_count()? as u32).map(ItemId).filter(|item| !listed.contains(item));
    for page in Vec::from_iter(unlisted).chunk_by(|a, b| a.index() / PAGE == b.index() / PAGE) {
        for (id, item) in (page[0].0..).map(ItemId).zip(tx.items(page[0], PAGE)?) {
            if page.binary_search(&id).is_ok() && !item.fields.is_empty() && !is_hidden(&item.fields) {
                missing += 1;
                if replaces {
                    let marks = [HIDDEN, DROPPED].map(|name| (name.to_owned(), true.into()));
                    tx.set_fields(id, &Fields::from_iter(item.fields.into_iter().chain(marks)))?;
                }
            }
        }
        tx.give_way()?;
    }
    Ok(missing)
}

/// Gives the items that have no title the one from an event log.
pub(super) fn store_titles(tx: &Paced, scratch: &Scratch, numbering: &Numbering, file: &StagedFile) -> Result<()> {
    file.titles.for_each(scratch, |(item, title): (Provisional, String)| {
        let item = numbering.item(item);
        let mut fields = tx.fields(item)?;
        fields.entry("title").or_insert(title.into());
        tx.set_fields(item, &fields).and_then(|()| tx.give_way())
    })
}
