//! Arrow tables as something that the readers of files can read.

use std::fmt::Write;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, TimestampMillisecondType};
use arrow_array::{
    Array, Float64Array, Int64Array, LargeListArray, LargeStringArray, RecordBatch, TimestampMillisecondArray,
};
use arrow_pyarrow::{PyArrowType, Table};
use forage_data::{Frame, Input};
use forage_store::Sources;
use jiff::Timestamp;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

/// A path, or a table with the name that messages give it.
#[derive(FromPyObject)]
pub enum Source {
    Table(String, PyArrowType<Table>),
    Path(PathBuf),
}

impl TryFrom<Source> for Input {
    type Error = PyErr;

    fn try_from(source: Source) -> PyResult<Self> {
        Ok(match source {
            Source::Path(path) => Self::Path(path),
            Source::Table(name, table) => Self::Frame(Arc::new(ArrowFrame::new(name, table.0)?)),
        })
    }
}

/// Events, items and friends.
pub type Tables = [Vec<Source>; 3];

pub fn sources(tables: Tables) -> PyResult<Sources> {
    let [events, items, friends] = tables.map(|all| all.into_iter().map(Input::try_from).collect::<PyResult<Vec<_>>>());
    Ok(Sources::new(&events?, &items?, &friends?))
}

/// The types to which `forage._tables` casts all others.
pub enum Column {
    Text(LargeStringArray),
    Integer(Int64Array),
    Number(Float64Array),
    Time(TimestampMillisecondArray),
    List(LargeListArray, Box<Column>),
}

impl Column {
    pub fn new(array: &dyn Array) -> PyResult<Self> {
        if let Some(lists) = array.as_list_opt::<i64>() {
            return Ok(Self::List(lists.clone(), Box::new(Self::new(lists.values())?)));
        }
        (array.as_string_opt().cloned().map(Self::Text))
            .or_else(|| array.as_primitive_opt::<Int64Type>().cloned().map(Self::Integer))
            .or_else(|| array.as_primitive_opt::<Float64Type>().cloned().map(Self::Number))
            .or_else(|| array.as_primitive_opt::<TimestampMillisecondType>().cloned().map(Self::Time))
            .ok_or_else(|| PyTypeError::new_err(format!("a column of {} cannot be read", array.data_type())))
    }

    /// Empty for a null.
    pub fn text(&self, row: usize) -> String {
        let mut cell = String::new();
        self.write(row, &mut cell);
        cell
    }

    fn write(&self, row: usize, cell: &mut String) {
        let written = match self {
            Self::Text(texts) if texts.is_valid(row) => cell.write_str(texts.value(row)),
            Self::Integer(numbers) if numbers.is_valid(row) => write!(cell, "{}", numbers.value(row)),
            Self::Number(numbers) if numbers.is_valid(row) => write!(cell, "{}", numbers.value(row)),
            Self::Time(times) if times.is_valid(row) => match Timestamp::from_millisecond(times.value(row)) {
                Ok(time) => write!(cell, "{time}"),
                Err(_) => cell.write_str("a time out of range"),
            },
            Self::List(lists, values) if lists.is_valid(row) => {
                let within = lists.offsets()[row] as usize..lists.offsets()[row + 1] as usize;
                write!(cell, "{}", within.map(|at| values.text(at)).collect::<serde_json::Value>())
            }
            _ => Ok(()),
        };
        written.expect("a string takes any text");
    }
}

struct ArrowFrame {
    name: String,
    names: Vec<String>,
    /// Each with its number of rows.
    batches: Vec<(usize, Vec<Column>)>,
}

impl ArrowFrame {
    fn new(name: String, table: Table) -> PyResult<Self> {
        let names = table.schema().fields().iter().map(|field| field.name().clone()).collect();
        let batch = |batch: &RecordBatch| {
            Ok((batch.num_rows(), batch.columns().iter().map(|array| Column::new(array)).collect::<PyResult<_>>()?))
        };
        Ok(Self { name, names, batches: table.record_batches().iter().map(batch).collect::<PyResult<_>>()? })
    }
}

impl Frame for ArrowFrame {
    fn name(&self) -> &str {
        &self.name
    }

    fn columns(&self) -> Vec<String> {
        self.names.clone()
    }

    fn scan(&self, visit: &mut dyn FnMut(&[String]) -> ControlFlow<()>) {
        let mut cells = vec![String::new(); self.names.len()];
        for (rows, columns) in &self.batches {
            for row in 0..*rows {
                for (column, cell) in columns.iter().zip(&mut cells) {
                    cell.clear();
                    column.write(row, cell);
                }
                if visit(&cells).is_break() {
                    return;
                }
            }
        }
    }
}
