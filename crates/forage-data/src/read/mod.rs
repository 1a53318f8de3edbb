//! From a file to entries, in three layers: bytes to text (`source`), text to rows of cells (`table` and a module for
//! each format), and cells to meaning (`columns`, then `events`, `items` or `friends`).

mod ahead;
mod columns;
mod delimited;
mod entry;
mod error;
mod events;
mod friends;
mod ids;
mod input;
mod items;
mod json;
mod layout;
mod list;
mod options;
mod parquet;
mod ratings;
mod reading;
mod role;
mod source;
mod table;
mod time;

pub use entry::{BadRow, Entry, EventRow, Shown, ShownSlot};
pub use error::{Problem, ReadError};
pub use input::{Frame, Input};
pub use options::{Delimiter, ReadOptions, TextEncoding};
pub use reading::{ColumnUse, Reading, SkippedRow};
pub use role::{Content, Role};
pub use table::MAX_ROW_BYTES;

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
    let result = Table::open(input, content, options).and_then(|table| match content {
        Content::Events => events::read(&table, options, &mut sink),
        Content::Items => items::read(&table, options, &mut sink),
        Content::Friends => friends::read(&table, options, &mut sink),
    });
    result.map_err(|problem| refusal.unwrap_or_else(|| ReadError { input: input.to_string(), problem }.into()))
}
