//! Python's paths and tables as inputs of the readers.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_pyarrow::{PyArrowType, Table};
use forage_data::{Frame, Input};
use forage_store::Sources;
use pyo3::exceptions::PyValueError;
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
            Source::Table(name, table) => {
                let (batches, schema) = table.0.into_inner();
                Self::Frame(Arc::new(Frame { name, schema, batches }))
            }
        })
    }
}

/// Events, items, friends and users.
pub type Tables = [Vec<Source>; 4];

pub fn sources(tables: Tables) -> PyResult<Sources> {
    let [events, items, friends, users] =
        tables.map(|all| all.into_iter().map(Input::try_from).collect::<PyResult<Vec<_>>>());
    Ok(Sources { users: users?, ..Sources::new(&events?, &items?, &friends?) })
}

/// The first column's values as the ids that an import would make of them, so that `42.0` is the user `42`.
#[pyfunction]
pub fn ids(users: PyArrowType<RecordBatch>) -> PyResult<Vec<Option<String>>> {
    let texts = forage_data::column_texts(users.0.schema_ref().field(0), users.0.column(0));
    let id = |text: &String| forage_data::parse_id(text.trim()).map(|id| id.map(String::from));
    texts.iter().map(id).collect::<Result<_, _>>().map_err(|problem| PyValueError::new_err(format!("users: {problem}")))
}
