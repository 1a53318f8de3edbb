//! The model files: in a directory they are numbered files, and in PostgreSQL numbered rows.
//!
//! A model is staged without the write lock, since it may be large, and gets its number inside a transaction.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use atomic_write_file::AtomicWriteFile;
use tempfile::NamedTempFile;

use crate::{Error, Result, Store, Transaction, directory, private};

pub(crate) const FOLDER: &str = "models";
const LAST_NUMBER: &str = "models.last";
const PART_BYTES: usize = 4 << 20;
/// A model that has been staged for this long was left by a crash.
const ABANDONED: Duration = Duration::from_secs(10 * 60);

/// A model that is safely stored, but has no number yet.
#[derive(Debug)]
pub struct StagedModel(Staged);

#[derive(Debug)]
enum Staged {
    File(NamedTempFile),
    /// Under a negative number that tells when, and how many parts there are.
    Rows(i64, usize),
}

fn path(dir: &Path, number: u64) -> PathBuf {
    dir.join(FOLDER).join(format!("{number}.safetensors"))
}

fn staging_number(time: SystemTime) -> i64 {
    -(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i64)
}

fn number_of(name: &str) -> Option<u64> {
    name.strip_suffix(".safetensors")?.parse().ok()
}

/// The numbers of the model files in a recommender's directory, in no order.
pub(crate) fn numbers_in(dir: &Path) -> Result<Vec<u64>> {
    let files = directory::files(&dir.join(FOLDER), |_| true)?;
    Ok(files.iter().filter_map(|file| number_of(file.file_name()?.to_str()?)).collect())
}

pub(crate) fn remove_all_in(dir: &Path) -> Result<()> {
    let is_ours = |name: &str| number_of(name).is_some() || name.starts_with(".tmp");
    directory::files(&dir.join(FOLDER), is_ours)?.iter().try_for_each(|file| private::remove(file))
}

/// The file of a model whose number is known from the start.
pub(crate) fn create_file(dir: &Path, number: u64) -> Result<AtomicWriteFile> {
    private::create_dir(&dir.join(FOLDER)).and_then(|()| private::create_file(&path(dir, number)))
}

fn stage_file(dir: &Path, bytes: &[u8]) -> Result<NamedTempFile> {
    let folder = dir.join(FOLDER);
    private::create_dir(&folder)?;
    let write = || {
        let mut file = NamedTempFile::new_in(&folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all().map(|()| file)
    };
    write().map_err(Error::writing(&folder))
}

fn number_file(dir: &Path, file: NamedTempFile, number: u64) -> Result<()> {
    let path = path(dir, number);
    let renamed = file.persist(&path).map_err(|failure| failure.error);
    renamed.and_then(|_| private::sync_dir(&dir.join(FOLDER))).map_err(Error::writing(&path))
}

impl Store {
    /// Stores a model without the write lock, for [`Transaction::keep_model`]. A reader may do this too. A store in
    /// memory keeps no models, and must not.
    pub fn stage_model(&self, bytes: &[u8]) -> Result<StagedModel> {
        if let Some(dir) = self.dir() {
            return stage_file(dir, bytes).map(|file| StagedModel(Staged::File(file)));
        }
        let number = staging_number(SystemTime::now());
        for (part, bytes) in (0_i64..).zip(bytes.chunks(PART_BYTES)) {
            self.execute("INSERT INTO forage.models VALUES (?1, ?2, ?3)", (number, part, bytes))?;
        }
        Ok(StagedModel(Staged::Rows(number, bytes.len().div_ceil(PART_BYTES))))
    }

    /// The numbers of the stored models, ascending.
    pub fn model_numbers(&self) -> Result<Vec<u64>> {
        let mut numbers = match self.dir() {
            Some(dir) => numbers_in(dir)?,
            None if self.is_shared() => {
                let sql = "SELECT number FROM forage.models WHERE number > 0 AND part = 0";
                self.collect(sql, (), |row| Ok(row.get::<i64>(0)? as u64))?
            }
            None => Vec::new(),
        };
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// A model's bytes, and a name for it in messages.
    pub fn model(&self, number: u64) -> Result<(Vec<u8>, PathBuf)> {
        let path = path(self.dir().unwrap_or(Path::new("")), number);
        let mut bytes = Vec::new();
        if self.is_shared() {
            self.snapshot(|| {
                let sql = "SELECT bytes FROM forage.models WHERE number = ?1 AND part = ?2";
                for part in 0_i64.. {
                    let Some(more) = self.value::<Vec<u8>>(sql, (number as i64, part))? else { break };
                    bytes.extend(more);
                }
                if bytes.is_empty() { Err(Error::NoModel(number)) } else { Ok(()) }
            })?;
        } else {
            bytes = std::fs::read(&path).map_err(|source| match source.kind() {
                ErrorKind::NotFound => Error::NoModel(number),
                _ => Error::Unreadable { path: path.clone(), source },
            })?;
        }
        Ok((bytes, path))
    }

    /// Removes these models, and any that a crash left staged.
    pub fn remove_models(&self, numbers: &[u64]) -> Result<()> {
        let long_ago = SystemTime::now() - ABANDONED;
        if self.is_shared() {
            let sql = "DELETE FROM forage.models WHERE number BETWEEN ?1 AND ?2";
            let spans = numbers.iter().map(|&number| (number as i64, number as i64));
            return spans.chain([(staging_number(long_ago), 0)]).try_for_each(|span| self.execute(sql, span).map(drop));
        }
        let Some(dir) = self.dir() else { return Ok(()) };
        let mut files = directory::files(&dir.join(FOLDER), |name| name.starts_with(".tmp"))?;
        files.retain(|file| file.metadata().and_then(|file| file.modified()).is_ok_and(|time| time < long_ago));
        files
            .into_iter()
            .chain(numbers.iter().map(|&number| path(dir, number)))
            .try_for_each(|file| private::remove(&file))
    }
}

impl Transaction<'_> {
    /// Gives a model the next number. None is given twice, since engines know a model by its number alone.
    pub fn keep_model(&self, model: StagedModel) -> Result<u64> {
        let number = self.model_numbers()?.pop().max(self.json_setting(LAST_NUMBER)?).map_or(1, |last| last + 1);
        self.set_json_setting(LAST_NUMBER, &number)?;
        self.number_model(model, number).map(|()| number)
    }

    pub(crate) fn number_model(&self, StagedModel(model): StagedModel, number: u64) -> Result<()> {
        match model {
            Staged::File(file) => number_file(self.dir().expect("it was staged here"), file, number),
            Staged::Rows(staged, parts) => {
                let found =
                    self.execute("UPDATE forage.models SET number = ?2 WHERE number = ?1", (staged, number as i64))?;
                if found == parts { Ok(()) } else { Err(Error::NoModel(number)) }
            }
        }
    }
}
