//! Backups, and restoring from them.
//!
//! A backup is one zstd stream with a checksum. It holds [`MAGIC`] and then [`Part`]s, each after its length in four
//! bytes. They are rows and not SQLite's pages, so one form serves both databases, nothing has to be copied first, and
//! a restore builds every index anew. A restore loads the rows into the schema that they came from, and migrates that.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::copy::Loader;
use crate::db::sqlite::{self, Sharing};
use crate::db::{Access, Cell, as_bytes};
use crate::directory::{self, DATABASE, LOG_INDEX, RESTORING, WRITE_AHEAD_LOG};
use crate::{Error, Result, Store, Transaction, models, private, schema};

const LEVEL: i32 = 1;
/// A change to [`Part`] needs a new number here, and a reader for the old one.
const MAGIC: &[u8; 16] = b"Forage backup 2\n";
const ANY_MAGIC: &[u8] = b"Forage backup ";
/// Format 1 is an SQLite file, with the models in a table.
const FORMAT_1_MAGIC: &[u8; 16] = b"SQLite format 3\0";
const MODEL_CHUNK: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
enum Part<'a> {
    /// The schema's version, which comes first.
    Schema(usize),
    /// The model whose chunks follow.
    Model(u64),
    Chunk(#[serde(serialize_with = "as_bytes")] &'a [u8]),
    /// The table whose rows follow.
    Table(&'a str),
    Row(#[serde(borrow)] Vec<Cell<'a>>),
    End,
}

impl Store {
    /// Writes a backup, with the models of these numbers, to a `path` that holds nothing yet. It refuses a database
    /// that does not pass [`check`](Self::check). The file appears only when it is whole.
    pub fn back_up(&self, models: &[u64], path: &Path) -> Result<()> {
        if path.metadata().is_ok_and(|file| file.len() > 0 || !file.is_file()) {
            return Err(Error::occupied(path));
        }
        let start = |file| {
            let mut encoder = zstd::Encoder::new(file, LEVEL)?;
            encoder.include_checksum(true)?;
            encoder.write_all(MAGIC).map(|()| BufWriter::with_capacity(1 << 17, encoder))
        };
        let mut out = start(private::create_file(path)?).map_err(Error::writing(path))?;
        let mut encoded = Vec::new();
        let mut write = |part: Part| {
            encoded.clear();
            postcard::to_io(&part, &mut encoded).expect("a vector takes any bytes");
            let length = (encoded.len() as u32).to_le_bytes();
            out.write_all(&length).and_then(|()| out.write_all(&encoded)).map_err(Error::writing(path))
        };
        self.snapshot(|| {
            let version = self.schema_version()?;
            write(Part::Schema(version))?;
            // First, since a server goes on replacing them.
            for &number in models {
                write(Part::Model(number))?;
                self.model(number)?.0.chunks(MODEL_CHUNK).try_for_each(|chunk| write(Part::Chunk(chunk)))?;
            }
            self.check()?;
            for table in schema::tables(version) {
                write(Part::Table(&table.name))?;
                self.scan_table(table, |row| write(Part::Row(row.0.to_vec())))?;
            }
            write(Part::End)
        })?;
        let finished = out.into_inner().map_err(io::Error::from).and_then(zstd::Encoder::finish);
        finished.and_then(|file| file.commit()).map_err(Error::writing(path))
    }

    /// Makes a store in `dir`, which must not hold one or a part of one, from a backup of any version.
    pub fn restore(backup: &Path, dir: &Path) -> Result<()> {
        let staging = dir.join(RESTORING);
        // SQLite would play a log that was left behind over the new database.
        let has_log = dir.join(WRITE_AHEAD_LOG).metadata().is_ok_and(|log| log.len() > 0);
        // Models beside the staging folder are those of a restore that was killed at its very end.
        let has_models = !staging.exists() && !models::numbers_in(dir)?.is_empty();
        if Self::exists(dir) || has_log || has_models {
            return Err(Error::occupied(dir));
        }
        let mut reader = Reader::open(backup)?;
        private::create_dir(dir)?;
        directory::remove_leftovers(dir)?;
        models::remove_all_in(dir)?;
        private::create_dir(&staging)?;
        // The database arrives last, by a rename, so that a restore that fails leaves no recommender behind.
        let restored = reader.restore(&staging).and_then(|()| {
            let mut files =
                [models::FOLDER, LOG_INDEX, DATABASE].into_iter().filter(|name| staging.join(name).exists());
            let moved = files.try_for_each(|name| std::fs::rename(staging.join(name), dir.join(name)));
            moved.and_then(|()| private::sync_dir(dir)).map_err(Error::writing(dir))
        });
        restored.and(private::remove(&staging))
    }
}

struct Reader<'a> {
    path: &'a Path,
    magic: [u8; MAGIC.len()],
    stream: BufReader<zstd::Decoder<'static, BufReader<File>>>,
    encoded: Vec<u8>,
}

fn refusal(path: &Path, why: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::BadBackup { path: path.to_owned(), source: io::Error::other(why) }
}

impl<'a> Reader<'a> {
    fn open(path: &'a Path) -> Result<Self> {
        let mut magic = [0; MAGIC.len()];
        let stream = File::open(path).and_then(zstd::Decoder::new).map(BufReader::new);
        let stream = stream.and_then(|mut stream| stream.read_exact(&mut magic).map(|()| stream));
        let stream = stream.map_err(|source| Error::BadBackup { path: path.to_owned(), source })?;
        match &magic {
            MAGIC | FORMAT_1_MAGIC => Ok(Self { path, magic, stream, encoded: Vec::new() }),
            other if other.starts_with(ANY_MAGIC) => {
                let format = String::from_utf8_lossy(&other[ANY_MAGIC.len()..]);
                Err(refusal(path, format!("it has format {}, of a newer Forage; upgrade Forage", format.trim())))
            }
            _ => Err(refusal(path, "it is not a backup of Forage's")),
        }
    }

    fn damaged(&self) -> Error {
        refusal(self.path, "it is damaged or cut short")
    }

    /// Builds the recommender in `dir`, and checks it.
    fn restore(&mut self, dir: &Path) -> Result<()> {
        if self.magic == *MAGIC { self.load(dir) } else { self.load_format_1(dir) }?;
        // The checksum is verified at the end of the stream.
        if !self.stream.read(&mut [0]).is_ok_and(|more| more == 0) {
            return Err(self.damaged());
        }
        let store = Store::open(dir)?;
        store.check().and_then(|()| store.empty_log())
    }

    fn next(&mut self) -> Result<Part<'_>> {
        let mut length = [0; 4];
        self.encoded.clear();
        let read = self
            .stream
            .read_exact(&mut length)
            .and_then(|()| (&mut self.stream).take(u32::from_le_bytes(length).into()).read_to_end(&mut self.encoded));
        read.ok().and_then(|_| postcard::from_bytes(&self.encoded).ok()).ok_or_else(|| self.damaged())
    }

    fn load(&mut self, dir: &Path) -> Result<()> {
        let Part::Schema(version @ 1..) = self.next()? else { return Err(self.damaged()) };
        schema::known(version, self.path.display())?;
        private::write_file(&dir.join(DATABASE), &[])?;
        let mut store = Store::on_sqlite(sqlite::create(&dir.join(DATABASE))?, None);
        store.migrate(version)?;
        store.set_cache(8 * sqlite::CACHE_KIB)?;
        store.write(Access::Migrate, |tx| self.load_parts(tx, version, dir))?;
        store.start_write_ahead_log()
    }

    fn load_parts(&mut self, tx: &Transaction, version: usize, dir: &Path) -> Result<()> {
        let (mut model, mut loader, mut files) = (None, None::<Loader>, Vec::new());
        loop {
            match (self.next()?, &mut model, &mut loader) {
                (Part::Model(number), ..) => files.extend(model.replace((number, models::create_file(dir, number)?))),
                (Part::Chunk(bytes), Some((_, file)), _) => file.write_all(bytes).map_err(Error::writing(dir))?,
                (Part::Table(name), ..) => {
                    let Some(table) = schema::tables(version).iter().find(|table| table.name == name) else { break };
                    loader.replace(Loader::new(tx, table)?).map(|mut previous| previous.flush()).transpose()?;
                }
                (Part::Row(cells), _, Some(loader)) => loader.push(&cells)?,
                (Part::End, _, Some(loader)) => {
                    let committed = files.into_iter().chain(model).try_for_each(|(_, file)| file.commit());
                    return committed.map_err(Error::writing(dir)).and_then(|()| loader.flush());
                }
                _ => break,
            }
        }
        Err(self.damaged())
    }

    fn load_format_1(&mut self, dir: &Path) -> Result<()> {
        let mut file = private::create_file(&dir.join(DATABASE))?;
        let copied = io::copy(&mut self.magic.chain(&mut self.stream), &mut file).and_then(|_| file.commit());
        copied.map_err(|source| Error::BadBackup { path: self.path.to_owned(), source })?;
        let store = directory::connect(dir, Sharing::Sole)?;
        // Such a backup has the pages as they were, damaged or not.
        if store.value::<String>("PRAGMA quick_check(1)", ())?.as_deref() != Some("ok") {
            return Err(refusal(self.path, "the database was already damaged when it was backed up"));
        }
        store.for_each_row("SELECT number, bytes FROM models", (), |row| {
            let mut file = models::create_file(dir, row.get::<i64>(0)? as u64)?;
            file.write_all(&row.get::<Vec<u8>>(1)?).and_then(|()| file.commit()).map_err(Error::writing(dir))
        })?;
        store.execute("DROP TABLE models", ()).map(drop)
    }
}
