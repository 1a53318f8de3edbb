//! The list of a file's skipped rows, which is kept only if the import succeeds.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use forage_data::BadRow;
use tempfile::NamedTempFile;

use crate::{Error, Result};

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
        Ok(Self { file: BufWriter::new(file), path: dir.join(format!("skipped-{number}.txt")) })
    }

    pub fn add(&mut self, BadRow { line, reason, text }: &BadRow) -> Result<()> {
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
