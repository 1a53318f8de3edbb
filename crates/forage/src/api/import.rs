//! The files of one import.

use forage_data::{Input, ReadOptions};
use forage_store::Sources;

/// Files for [`Engine::import`](crate::Engine::import), which reads them as `forage import` does.
///
/// ```
/// let files = forage::Import::default().events("orders.csv").items("products.csv");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Import {
    events: Vec<Input>,
    items: Vec<Input>,
    friends: Vec<Input>,
    users: Vec<Input>,
    replace_items: bool,
    pub(crate) options: ReadOptions,
}

impl Import {
    /// Adds a log of events, or the folder of an export.
    pub fn events(mut self, file: impl Into<Input>) -> Self {
        self.events.push(file.into());
        self
    }

    /// Adds a catalogue.
    pub fn items(mut self, file: impl Into<Input>) -> Self {
        self.items.push(file.into());
        self
    }

    /// Hides the items that the catalogues lack, until a later one has them again.
    pub fn replace_items(self) -> Self {
        Self { replace_items: true, ..self }
    }

    /// Adds a list of who follows whom.
    pub fn friends(mut self, file: impl Into<Input>) -> Self {
        self.friends.push(file.into());
        self
    }

    /// Adds a table of users' attributes.
    pub fn users(mut self, file: impl Into<Input>) -> Self {
        self.users.push(file.into());
        self
    }

    /// Says how to read the files, where they do not make that plain.
    pub fn options(self, options: ReadOptions) -> Self {
        Self { options, ..self }
    }

    pub(crate) fn sources(&self) -> Sources {
        Sources {
            users: self.users.clone(),
            replace_items: self.replace_items,
            ..Sources::new(&self.events, &self.items, &self.friends)
        }
    }
}
