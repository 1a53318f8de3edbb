//! The list of a file's skipped rows, which is kept only if the import succeeds.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use forage_data::BadRow;
use tempfile::NamedTempFile;

use crate::{Error, Result};

const PREFIX: &str = "skipped-";

pub(super) struct Rejects {
    file: BufWriter<NamedTempFile>,
    path: PathBuf,
}

pub(super) struct Finished {
    file: NamedTempFile,
    pub path: PathBuf,
}

impl Rejects {
    /// For the store in `dir`, and the `number`th file that it has imported.
    pub fn new(dir: &Path, number: i64) -> Result<Self> {
        let file = NamedTempFile::new_in(dir).map_err(Error::writing(dir))?;
        Ok(Self { file: BufWriter::new(file), path: dir.join(format!("{PREFIX}{number}.txt")) })
    }

    pub fn add(&mut self, BadRow { line, reason, text }: &BadRow) -> Result<()> {
        // One line, so that erasing a user removes all of their row.
        let text = text.replace(['\r', '\n'], " ");
        writeln!(self.file, "line {line}: {reason}: {text}").map_err(Error::writing(&self.path))
    }

    pub fn finish(self) -> Result<Finished> {
        let file = self.file.into_inner().map_err(|error| Error::writing(&self.path)(error.into_error()))?;
        Ok(Finished { file, path: self.path })
    }
}

impl Finished {
    pub fn keep(self) -> Result<()> {
        self.file.persist(&self.path).map(drop).map_err(|failure| Error::writing(&self.path)(failure.error))
    }
}

/// Drops the lines that have `name` as a whole word from every list of skipped rows in `dir`.
pub(crate) fn erase_from_rejects(dir: &Path, name: &str) -> Result<()> {
    let mentions = |line: &str| {
        let is_apart = |neighbour: Option<char>| !neighbour.is_some_and(char::is_alphanumeric);
        let row = line.split_once(": ").map_or(line, |(_, row)| row);
        (row.match_indices(name))
            .any(|(at, _)| is_apart(row[..at].chars().next_back()) && is_apart(row[at + name.len()..].chars().next()))
    };
    let erase = || {
        for entry in dir.read_dir()? {
            let entry = entry?;
            if !entry.file_name().to_str().is_some_and(|file| file.starts_with(PREFIX) && file.ends_with(".txt")) {
                continue;
            }
            let (mut kept, mut has_changed) = (BufWriter::new(NamedTempFile::new_in(dir)?), false);
            for line in BufReader::new(File::open(entry.path())?).lines() {
                match line? {
                    line if mentions(&line) => has_changed = true,
                    line => writeln!(kept, "{line}")?,
                }
            }
            if has_changed {
                crate::backup::keep(kept.into_inner()?, &entry.path())?;
            }
        }
        Ok(())
    };
    erase().map_err(Error::writing(dir))
}
