//! Keeping the catalogue, and finding items like one another.

use forage_data::{Fields, Item, ItemId};
use forage_policy::top;
use forage_store::Store;
use serde_json::Value;

use crate::catalogue::HIDDEN;
use crate::people::Person;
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
        if self.item(id).is_some() { self.put_items(&[tombstone]) } else { Ok(()) }
    }

    /// Lays each of `edits` over the fields that `base` gives for its item.
    fn edit_items(&self, edits: &[Item], base: impl Fn(&Store, &str) -> Result<Fields>) -> Result<()> {
        let mut store = self.store.lock();
        let edited = store.transaction(|store| {
            let edit = |Item { id, fields: changes }: &Item| {
                let mut item = Item { id: id.clone(), fields: base(store, id)? };
                overlay(&mut item.fields, "", changes);
                Ok((store.put_item(&item)?, item))
            };
            edits.iter().map(edit).collect::<Result<Vec<_>>>()
        })?;
        self.adopt_names(&store)?;
        let mut state = self.state.write();
        edited.into_iter().for_each(|(id, item)| state.catalogue.replace(id, item));
        Ok(())
    }

    pub fn item(&self, id: &str) -> Option<Item> {
        let state = self.state.read();
        state.catalogue.find(id).map(|id| state.catalogue.items()[id.index()].clone())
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
        let (id, state) = (self.item_id(item)?.index(), self.state.read());
        let mut scores = self.offsets(&state, &Person::default(), request, &[id as u32])?;
        let closeness = match &state.snapshot {
            Some(snapshot) => {
                let (vectors, width) = (snapshot.model.item_vectors(), snapshot.model.width());
                let mut products = vec![0.0; scores.len()];
                forage_math::gemv(&mut products, vectors, &vectors[id * width..][..width]);
                let cosine =
                    |(product, norm): (f32, &f32)| product / (norm * snapshot.norms[id]).max(f32::MIN_POSITIVE);
                products.into_iter().zip(&snapshot.norms).map(cosine).collect()
            }
            None => (0..scores.len() as u32).map(|item| state.share(item)).collect::<Vec<_>>(),
        };
        forage_math::axpy(&mut scores, 1.0, &closeness);
        let named = |item: u32| (state.catalogue.items()[item as usize].id.clone(), closeness[item as usize]);
        Ok(top(&scores, request.n).into_iter().map(named).collect())
    }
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
