//! Keeping the catalogue, and finding items like one another.

use forage_data::{Fields, Item, ItemId};
use forage_math::{dot, gemv};
use forage_policy::top;
use forage_store::Store;
use serde_json::Value;

use crate::catalogue::HIDDEN;
use crate::people::Person;
use crate::snapshot::Snapshot;
use crate::updates::Update;
use crate::{Engine, Error, Request, Result};

impl Engine {
    /// Adds items, or replaces their fields. A new item can be recommended at once, unless its field `hidden` is true.
    /// The fields of a nested object are stored as `outer.inner`.
    pub fn put_items(&self, items: &[Item]) -> Result<()> {
        self.edit_items(items, |_, _| Ok(Fields::new()))
    }

    /// Changes only the fields given, and removes those that are null. If any item is unknown, none is changed.
    pub fn patch_items(&self, patches: &[Item]) -> Result<()> {
        self.edit_items(patches, |store, name| Ok(store.fields(self.item_id(name)?)?))
    }

    /// Erases an item's fields and hides it, until it is put again. Histories keep it, since it says what users like.
    pub fn delete_item(&self, id: &str) -> Result<()> {
        let tombstone = Item { id: id.to_owned(), fields: Fields::from_iter([(HIDDEN.to_owned(), true.into())]) };
        self.sync()?;
        if self.item(id).is_some() { self.put_items(&[tombstone]) } else { Ok(()) }
    }

    /// Lays each of `edits` over the fields that `base` gives for its item.
    fn edit_items(&self, edits: &[Item], base: impl Fn(&Store, &str) -> Result<Fields>) -> Result<()> {
        self.write(&mut self.store.lock(), |store| {
            let edit = |Item { id, fields: changes }: &Item| {
                let mut item = Item { id: id.clone(), fields: base(store, id)? };
                overlay(&mut item.fields, "", changes);
                Ok((store.put_item(&item)?, item))
            };
            Ok(((), Update::items(&edits.iter().map(edit).collect::<Result<Vec<_>>>()?)))
        })
    }

    /// Made a little at a time, so that no write waits long for it.
    pub(crate) fn copy_of_items(&self) -> Vec<Item> {
        (0..self.item_count() as u32).map(|item| self.state.read().catalogue.entry(item).to_item()).collect()
    }

    pub fn item(&self, id: &str) -> Option<Item> {
        let state = self.state.read();
        state.catalogue.find(id).map(|id| state.catalogue.entry(id.0).to_item())
    }

    pub fn item_count(&self) -> usize {
        self.state.read().catalogue.len()
    }

    fn item_id(&self, name: &str) -> Result<ItemId> {
        let id = self.state.read().catalogue.find(name);
        id.ok_or_else(|| Error::Unknown { field: "item", what: "item", id: name.to_owned() })
    }

    /// The items nearest to `item` in the model, each with its cosine, among those that `request` allows. Its user is
    /// not consulted. Until there is a model they are the most liked, each with its share of the likes.
    pub fn similar(&self, item: &str, request: &Request) -> Result<Vec<(String, f32)>> {
        self.sync()?;
        let (id, state) = (self.item_id(item)?.index(), self.state.read());
        let mut scores = self.eligibility(&state, &Person::default(), request, &[id as u32])?.offsets();
        let closeness: Vec<(u32, f32)> = match &state.snapshot {
            Some(snapshot) => nearest(snapshot, id, request.n, scores),
            None => {
                (0..).zip(&mut scores).for_each(|(item, score)| *score += state.share(item));
                top(&scores, request.n).into_iter().map(|item| (item, state.share(item))).collect()
            }
        };
        Ok(closeness.into_iter().map(|(item, closeness)| (state.catalogue.name(item), closeness)).collect())
    }
}

/// The `n` items with the highest sum of their offset and their cosine with `item`, each with the cosine.
fn nearest(
    Snapshot { model, norms, rough, .. }: &Snapshot,
    item: usize,
    n: usize,
    offsets: Vec<f32>,
) -> Vec<(u32, f32)> {
    let vector = |item: usize| &model.item_vectors()[item * model.width()..][..model.width()];
    let cosine = |product: f32, norm: f32| product / (norm * norms[item]).max(f32::MIN_POSITIVE);
    let mut scores = vec![0.0; offsets.len()];
    match rough {
        Some(rough) => rough.products(&rough.query(vector(item)), 0, &mut scores),
        None => gemv(&mut scores, model.item_vectors(), vector(item)),
    }
    for ((score, norm), offset) in scores.iter_mut().zip(norms).zip(&offsets) {
        *score = cosine(*score, *norm) + offset;
    }
    let exact = |other: u32| (other, cosine(dot(vector(other as usize), vector(item)), norms[other as usize]));
    let wanted = if rough.is_some() { n.saturating_mul(4).saturating_add(256) } else { n };
    let mut near: Vec<(u32, f32)> = top(&scores, wanted).into_iter().map(exact).collect();
    near.sort_by(|a, b| (b.1 + offsets[b.0 as usize]).total_cmp(&(a.1 + offsets[a.0 as usize])));
    near.truncate(n);
    near
}

fn overlay(fields: &mut Fields, prefix: &str, changes: &Fields) {
    for (name, value) in changes {
        let name = format!("{prefix}{name}");
        match value {
            Value::Object(inner) => overlay(fields, &format!("{name}."), inner),
            Value::Null => drop(fields.shift_remove(&name)),
            _ => drop(fields.insert(name, value.clone())),
        }
    }
}
