//! From a file to entries, in layers that each use only those before them:
//!
//! 1. `format` turns bytes into rows of text cells.
//! 2. `table` names the columns and keeps a sample of the rows.
//! 3. `cells` reads one column's ids, numbers, times or lists.
//! 4. `columns` decides which column plays which role, from the options, a `mapping`, and the columns' `names`.
//! 5. `events`, `items` and `friends` turn each row into entries.
//! 6. `live` and `stream` turn entries into events that an engine observes.

mod catalogue;
mod cells;
mod columns;
mod entry;
mod error;
mod events;
mod format;
mod friends;
mod input;
mod items;
mod live;
mod mapping;
mod message;
mod names;
mod options;
mod reading;
mod role;
mod stream;
mod table;

pub use catalogue::CatalogueIds;
pub use entry::{BadRow, Entry, EventRow, Shown, ShownSlot};
pub use error::{Problem, ReadError};
pub use format::arrow::column_texts;
pub use format::columnar::Frame;
pub use format::row::MAX_ROW_BYTES;
pub use input::Input;
pub use live::read_events;
pub use mapping::Mappings;
pub use message::segment_events;
pub use options::{Delimiter, ReadOptions, TextEncoding};
pub use reading::{ColumnUse, Reading, SkippedRow};
pub use role::{Content, Role};
pub use stream::{EventStream, Excerpt};

use table::Table;

/// Hands each entry of a file or frame to `accept`, in order, and says how it was read.
///
/// A mostly bad file is an error only at its end, so what was accepted must then be thrown away.
pub fn read<E: From<ReadError>>(
    input: &Input,
    content: Content,
    options: &ReadOptions,
    mut accept: impl FnMut(Entry) -> Result<(), E>,
) -> Result<Reading, E> {
    let mut refusal = None;
    let mut sink = |entry: Entry| {
        accept(entry).map_err(|error| {
            refusal = Some(error);
            Problem::Stopped
        })
    };
    let result = read_into(input, content, options, &mut sink);
    result.map_err(|problem| refusal.unwrap_or_else(|| ReadError { input: input.to_string(), problem }.into()))
}

fn read_into(input: &Input, content: Content, options: &ReadOptions, sink: entry::Sink) -> Result<Reading, Problem> {
    let format = match input {
        Input::Path(path) => format::open(path, content, options)?,
        Input::Frame(frame) => frame.clone(),
    };
    let columns = columns::find(Table::new(format)?, content, options)?;
    match content {
        Content::Events => events::read(columns, options, sink),
        Content::Items => items::read(&columns, options, sink),
        Content::Friends => friends::read(&columns, options, sink),
    }
}
