//! Exports, and ranking from them, for `forage.spark`.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, LargeBinaryArray, RecordBatch, StringArray};
use arrow_pyarrow::PyArrowType;
use forage::{Engine, Request, UserKey};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rayon::prelude::*;

use crate::error::{Failure, Result};
use crate::job::{Job, Watch};
use crate::request::request;
use crate::slates::{Batches, Columns, Tabulator};

const USERS_A_FILE: usize = 8192;

pub fn export(engine: &Engine, write: &Py<PyAny>, watch: &Watch) -> Result<Vec<u8>> {
    let users = engine.recipients(false)?;
    if users.is_empty() {
        return Err(Failure::value("there are no users to export"));
    }
    for (first, names) in (0..).step_by(USERS_A_FILE).zip(users.chunks(USERS_A_FILE)) {
        watch.users("exporting", first, users.len())?;
        let profiles = names.par_iter().map(|name| engine.export_user(name)).collect::<forage::Result<Vec<_>>>()?;
        let columns: [(_, ArrayRef); 2] = [
            ("user", Arc::new(StringArray::from_iter_values(names.iter().map(UserKey::text)))),
            ("profile", Arc::new(LargeBinaryArray::from_iter_values(profiles))),
        ];
        let batch = RecordBatch::try_from_iter(columns).expect("the columns are equally long");
        Python::attach(|py| write.call1(py, (PyArrowType(batch),)))?;
    }
    Ok(engine.export_model())
}

#[pyclass(frozen)]
pub struct Ranker(forage::Ranker);

#[pymethods]
impl Ranker {
    #[new]
    fn new(py: Python, model: &[u8]) -> Result<Self> {
        Ok(Self(py.detach(|| forage::Ranker::new(model))?))
    }

    /// For the profiles in the first column of `users`.
    fn recommend(
        &self,
        py: Python,
        job: &Job,
        users: PyArrowType<RecordBatch>,
        rules: &Bound<PyDict>,
    ) -> Result<Batches> {
        let column =
            users.0.column(0).as_binary_opt::<i64>().ok_or_else(|| Failure::value("profiles must be bytes"))?;
        let profiles: Vec<&[u8]> = column.iter().map(Option::unwrap_or_default).collect();
        let request = Request { track: false, ..request(rules)? };
        let tabulator = Tabulator::new(|item| self.0.item(item), Columns::of(&request));
        tabulator.in_batches(py, job, &profiles, |profiles| Ok(self.0.recommend(profiles, &request)?))
    }
}
