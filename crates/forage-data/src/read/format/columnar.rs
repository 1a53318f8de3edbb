//! Parquet and Arrow files, and data frames.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::SchemaRef;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;

use super::arrow;
use super::row::{Format, Visit};
use super::source::Source;
use crate::read::error::Problem;

const BATCH_ROWS: usize = 1024;

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Parquet,
    /// Also known as Feather.
    ArrowFile,
    ArrowStream,
}

pub(crate) struct Columnar {
    source: Source,
    kind: Kind,
    names: Vec<String>,
}

impl Columnar {
    pub fn open(source: Source, kind: Kind) -> Result<Self, Problem> {
        let file = Self { source: source.uncompressed()?, kind, names: Vec::new() };
        Ok(Self { names: arrow::column_names(file.batches()?.schema().fields()), ..file })
    }

    fn batches(&self) -> Result<Box<dyn RecordBatchReader>, Problem> {
        let file = self.source.file()?;
        Ok(match self.kind {
            Kind::Parquet => Box::new(self.guarded(|| ParquetRecordBatchReader::try_new(file, BATCH_ROWS))?),
            Kind::ArrowFile => Box::new(self.guarded(|| FileReader::try_new_buffered(file, None))?),
            Kind::ArrowStream => Box::new(self.guarded(|| StreamReader::try_new_buffered(file, None))?),
        })
    }

    fn name(&self) -> &'static str {
        if let Kind::Parquet = self.kind { "Parquet" } else { "Arrow" }
    }

    /// The libraries panic on some damaged files.
    fn guarded<T, E: Display>(&self, call: impl FnOnce() -> Result<T, E>) -> Result<T, Problem> {
        let result = catch_unwind(AssertUnwindSafe(|| call().map_err(|error| error.to_string())));
        let result = result.unwrap_or_else(|_| Err("it is damaged".to_owned()));
        result.map_err(|cause| Problem::Unreadable { format: self.name(), cause })
    }
}

impl Format for Columnar {
    fn describe(&self) -> String {
        self.name().to_owned()
    }

    fn header(&self) -> Option<Vec<String>> {
        Some(self.names.clone())
    }

    fn scan(&self, visit: Visit) -> Result<(), Problem> {
        let mut batches = self.batches()?;
        arrow::scan(std::iter::from_fn(|| self.guarded(|| batches.next().transpose()).transpose()), visit)
    }
}

/// A table in memory, such as a data frame. It is read exactly as a Parquet file of it would be.
#[derive(Clone, Debug)]
pub struct Frame {
    /// What messages call the table.
    pub name: String,
    /// The columns of every batch.
    pub schema: SchemaRef,
    /// The rows, in order.
    pub batches: Vec<RecordBatch>,
}

impl Format for Frame {
    fn describe(&self) -> String {
        "a data frame".to_owned()
    }

    fn header(&self) -> Option<Vec<String>> {
        Some(arrow::column_names(self.schema.fields()))
    }

    fn scan(&self, visit: Visit) -> Result<(), Problem> {
        arrow::scan(self.batches.iter().cloned().map(Ok), visit)
    }
}
