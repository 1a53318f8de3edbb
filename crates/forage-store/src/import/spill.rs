//! Keeps what was read from the files on disk until it is stored, so that an import's memory is bounded.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::packed::decode_all;
use crate::{Error, Result};

const CHUNK_BYTES: usize = 32 << 10;

/// The one file that all of an import's streams share. It has no name, so a kill leaves nothing behind.
pub(super) struct Scratch {
    dir: PathBuf,
    file: File,
    length: u64,
}

impl Scratch {
    pub fn new(dir: PathBuf) -> Result<Self> {
        Ok(Self { file: tempfile::tempfile_in(&dir).map_err(Error::writing(&dir))?, dir, length: 0 })
    }

    /// Nothing may be written once reading has begun.
    fn write(&mut self, bytes: &[u8]) -> Result<Range<u64>> {
        self.file.write_all(bytes).map_err(Error::writing(&self.dir))?;
        self.length += bytes.len() as u64;
        Ok(self.length - bytes.len() as u64..self.length)
    }

    /// It moves the file's one position, so only one thread at a time may read.
    fn read(&self, place: &Range<u64>) -> Result<Vec<u8>> {
        let (mut file, mut bytes) = (&self.file, vec![0; (place.end - place.start) as usize]);
        let read = file.seek(SeekFrom::Start(place.start)).and_then(|_| file.read_exact(&mut bytes));
        read.map(|()| bytes).map_err(Error::reading(&self.dir))
    }
}

/// Values in the order in which they were pushed.
#[derive(Clone, Default)]
pub(super) struct Stream {
    chunks: Vec<Range<u64>>,
    tail: Vec<u8>,
}

impl Stream {
    #[inline]
    pub fn push(&mut self, scratch: &mut Scratch, value: &impl Serialize) -> Result<()> {
        self.tail = postcard::to_extend(value, std::mem::take(&mut self.tail)).expect("a vector takes any bytes");
        if self.tail.len() >= CHUNK_BYTES {
            self.chunks.push(scratch.write(&self.tail)?);
            self.tail.clear();
        }
        Ok(())
    }

    /// Writes the rest and frees the buffer. Only then can it be read.
    pub fn finish(&mut self, scratch: &mut Scratch) -> Result<()> {
        if !self.tail.is_empty() {
            self.chunks.push(scratch.write(&self.tail)?);
        }
        self.tail = Vec::new();
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    /// The values, a few at a time, for [`decode_all`].
    pub fn chunks(&self, scratch: &Scratch) -> impl Iterator<Item = Result<Vec<u8>>> {
        self.chunks.iter().map(|place| scratch.read(place))
    }

    /// Visits the values a chunk at a time.
    pub fn for_each_page<T: DeserializeOwned>(
        &self,
        scratch: &Scratch,
        mut visit: impl FnMut(Vec<T>) -> Result<()>,
    ) -> Result<()> {
        self.chunks(scratch).try_for_each(|chunk| visit(decode_all(&chunk?).collect()))
    }
}

/// Values dealt into 256 parts by user, so that they can be grouped by user with one part in memory at a time.
pub(super) struct ByUser(Vec<Stream>);

impl Default for ByUser {
    fn default() -> Self {
        Self(vec![Stream::default(); 1 << u8::BITS])
    }
}

impl ByUser {
    #[inline]
    pub fn push(&mut self, scratch: &mut Scratch, part: u8, value: &impl Serialize) -> Result<()> {
        self.0[usize::from(part)].push(scratch, value)
    }

    pub fn finish(&mut self, scratch: &mut Scratch) -> Result<()> {
        self.0.iter_mut().try_for_each(|part| part.finish(scratch))
    }

    /// Each part's values, in the order in which they were pushed.
    pub fn parts<T: DeserializeOwned>(&self, scratch: &Scratch) -> impl Iterator<Item = Result<Vec<T>>> {
        self.0.iter().map(|part| {
            let mut values = Vec::new();
            part.chunks(scratch).try_for_each(|chunk| chunk.map(|chunk| values.extend(decode_all::<T>(&chunk))))?;
            Ok(values)
        })
    }
}
