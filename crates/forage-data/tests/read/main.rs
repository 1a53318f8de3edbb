//! Files in, entries out.

mod containers;
mod events;
mod exports;
mod formats;
mod fuzz;
mod items;
mod rules;
mod stream;
mod times;

use forage_data::{Content, Entry, Input, ReadError, ReadOptions, Reading};
use serde_json::Value;

/// A file's entries as JSON, without its bad rows.
struct Read {
    entries: Vec<Value>,
    reading: Reading,
}

impl Read {
    /// One key of every entry.
    fn all(&self, key: &str) -> Value {
        self.entries.iter().map(|entry| entry[key].clone()).collect()
    }

    fn skipped_lines(&self) -> Vec<u64> {
        self.reading.first_skipped.iter().map(|row| row.line).collect()
    }
}

fn read(content: Content, bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Read, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read_input(file.path().into(), content, options)
}

fn read_input(input: Input, content: Content, options: &ReadOptions) -> Result<Read, String> {
    let mut entries = Vec::new();
    let reading = forage_data::read(&input, content, options, |entry| {
        if !matches!(entry, Entry::Bad(_)) {
            entries.push(serde_json::to_value(entry).unwrap());
        }
        Ok::<_, ReadError>(())
    });
    reading.map(|reading| Read { entries, reading }).map_err(|error| error.to_string())
}

fn events(bytes: impl AsRef<[u8]>) -> Read {
    read(Content::Events, bytes, &ReadOptions::default()).unwrap()
}

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    read(Content::Events, bytes, &ReadOptions::default()).err().expect("the file should be refused")
}
