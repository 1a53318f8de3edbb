//! Groups a file's events by user, holding only a small part of them in memory.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use forage_data::UserId;

use crate::packed::{Packed, Record, field};
use crate::{Error, Result};

/// Users are dealt into this many parts, and one part is sorted at a time.
const PARTS: usize = 256;
const CHUNK_BYTES: usize = 1024 * Staged::SIZE;

/// An event that has been read but not yet stored.
#[derive(Clone, Copy)]
pub(super) struct Staged {
    pub record: Record,
    pub user: UserId,
    /// Its place among the file's events.
    pub order: u32,
    /// Whether the rating threshold decides if it is a like.
    pub is_rated: bool,
}

impl Packed for Staged {
    const SIZE: usize = Record::SIZE + 9;
    const WHAT: &str = "events";

    fn pack(&self, out: &mut Vec<u8>) {
        out.extend(self.user.0.to_le_bytes());
        out.extend(self.order.to_le_bytes());
        out.push(self.is_rated.into());
        self.record.pack(out);
    }

    fn unpack(bytes: &[u8]) -> Self {
        let (user, order) = (UserId(u32::from_le_bytes(field(bytes, 0))), u32::from_le_bytes(field(bytes, 4)));
        Self { user, order, is_rated: bytes[8] != 0, record: Record::unpack(&bytes[9..]) }
    }
}

#[derive(Clone, Default)]
struct Part {
    /// Which of the file's chunks are this part's.
    chunks: Vec<u32>,
    tail: Vec<u8>,
}

pub(super) struct Spill {
    dir: PathBuf,
    file: File,
    chunk_count: u32,
    parts: Vec<Part>,
}

impl Spill {
    pub fn new(dir: PathBuf) -> Result<Self> {
        let file = tempfile::tempfile_in(&dir).map_err(Error::writing(&dir))?;
        Ok(Self { dir, file, chunk_count: 0, parts: vec![Part::default(); PARTS] })
    }

    #[inline]
    pub fn push(&mut self, event: Staged) -> Result<()> {
        let part = &mut self.parts[event.user.index() % PARTS];
        event.pack(&mut part.tail);
        if part.tail.len() == CHUNK_BYTES {
            self.file.write_all(&part.tail).map_err(Error::writing(&self.dir))?;
            part.tail.clear();
            part.chunks.push(self.chunk_count);
            self.chunk_count += 1;
        }
        Ok(())
    }

    /// Visits each user's events, in the file's order. Nothing may be pushed afterwards.
    pub fn for_each_user(&self, mut visit: impl FnMut(UserId, &mut [Staged]) -> Result<()>) -> Result<()> {
        for part in &self.parts {
            let mut events = self.load(part).map_err(Error::writing(&self.dir))?;
            events.sort_unstable_by_key(|event| (u64::from(event.user.0) << 32) | u64::from(event.order));
            events.chunk_by_mut(|a, b| a.user == b.user).try_for_each(|events| visit(events[0].user, events))?;
        }
        Ok(())
    }

    fn load(&self, part: &Part) -> io::Result<Vec<Staged>> {
        let mut events = Vec::with_capacity((part.chunks.len() * CHUNK_BYTES + part.tail.len()) / Staged::SIZE);
        let (mut file, mut bytes) = (&self.file, [0; CHUNK_BYTES]);
        for &chunk in &part.chunks {
            file.seek(SeekFrom::Start(u64::from(chunk) * CHUNK_BYTES as u64))?;
            file.read_exact(&mut bytes)?;
            events.extend(bytes.chunks_exact(Staged::SIZE).map(Staged::unpack));
        }
        events.extend(part.tail.chunks_exact(Staged::SIZE).map(Staged::unpack));
        Ok(events)
    }
}
