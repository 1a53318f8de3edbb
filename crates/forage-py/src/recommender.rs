//! The engine, for `forage.Recommender`.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_array::{RecordBatch, StringArray};
use arrow_pyarrow::PyArrowType;
use forage::{Name, Recipe, Recommendation, RecommendationId, Request, Settings, Store};
use forage_data::{Input, ReadOptions};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::json;

use crate::error::{Failure, Result};
use crate::frame::{self, Column, Source, Tables};
use crate::job::{Job, Watch};
use crate::observing::{self, NewEvent};
use crate::options::Options;
use crate::request::{self, request};
use crate::slates::{Slate, Tabulator};

/// Users between two looks for Ctrl-C.
const BATCH: usize = 1024;

type Batches = Vec<PyArrowType<RecordBatch>>;

#[pyclass(frozen)]
pub struct Engine {
    engine: Arc<forage::Engine>,
    dir: PathBuf,
    /// One that has only read must not save, or it would replace what a server on its directory has learned since.
    has_changed: AtomicBool,
}

#[pymethods]
impl Engine {
    #[new]
    fn open(py: Python, dir: PathBuf, options: &str) -> Result<Self> {
        let settings = Options::read(options, |options| options.over(Settings::default()))?;
        py.detach(|| {
            let engine = Arc::new(forage::Engine::open(&dir, settings)?);
            Ok(Self { engine, dir, has_changed: false.into() })
        })
    }

    /// Imports the tables, trains if asked to, and returns both reports as JSON.
    fn fit(&self, py: Python, job: &Job, tables: Tables, trains: bool, options: &str) -> Result<String> {
        let (reading, recipe) = Options::read(options, |options| {
            Ok((options.reading()?, trains.then(|| options.recipe(Recipe::default())).transpose()?))
        })?;
        let sources = frame::sources(tables)?;
        job.run(py, |watch| {
            let import = || watch.import(&mut Store::open(&self.dir)?, &sources, &reading);
            let imported = (!sources.is_empty()).then(import).transpose()?;
            self.engine.refresh()?;
            let trained = recipe.map(|recipe| self.train(recipe, watch)).transpose()?;
            Ok(json!({ "import": imported, "training": trained }).to_string())
        })
    }

    fn recommend(&self, py: Python, rules: &Bound<PyDict>) -> Result<Slate> {
        let request = Request { pageable: true, ..self.request(rules)? };
        let recommendation = py.detach(|| self.engine.recommend(&request))?;
        Ok(Slate { engine: self.engine.clone(), recommendation })
    }

    /// For the ids in the first column of `users`.
    fn recommend_many(
        &self,
        py: Python,
        job: &Job,
        users: PyArrowType<RecordBatch>,
        rules: &Bound<PyDict>,
    ) -> Result<Batches> {
        let (request, column) = (self.request(rules)?, Column::new(users.0.column(0))?);
        let rows: Vec<usize> = (0..users.0.num_rows()).collect();
        self.in_batches(py, job, &rows, |rows| {
            self.recommend_to(rows.iter().map(|&row| Name::User(column.text(row))), &request)
        })
    }

    /// Returns every user's name too.
    fn recommend_all(
        &self,
        py: Python,
        job: &Job,
        rules: &Bound<PyDict>,
    ) -> Result<(PyArrowType<RecordBatch>, Batches)> {
        let (request, names) = (self.request(rules)?, py.detach(|| self.engine.users())?);
        let batches = self.in_batches(py, job, &names, |names| self.recommend_to(names.iter().cloned(), &request))?;
        let users = Arc::new(StringArray::from_iter_values(names.iter().map(Name::text)));
        Ok((PyArrowType(RecordBatch::try_from_iter([("user", users as _)]).map_err(Failure::value)?), batches))
    }

    fn similar(&self, py: Python, item: &Bound<PyAny>, rules: &Bound<PyDict>) -> Result<PyArrowType<RecordBatch>> {
        let (item, request) = (request::id(item)?, request(rules)?);
        py.detach(|| Ok(PyArrowType(Tabulator::new(&self.engine).neighbours(&self.engine.similar(&item, &request)?))))
    }

    fn observe_one(&self, py: Python, event: NewEvent) -> Result<usize> {
        let event = event.check()?;
        Ok(py.detach(|| self.changing().observe(&[event]))?)
    }

    fn observe(&self, py: Python, job: &Job, events: Vec<Source>, options: &str) -> Result<usize> {
        let reading = Options::read(options, Options::reading)?;
        let inputs = events.into_iter().map(Input::try_from).collect::<PyResult<Vec<_>>>()?;
        job.run(py, |watch| {
            let reading = ReadOptions { earlier_min_rating: Store::open_existing(&self.dir)?.min_rating()?, ..reading };
            let mut events = Vec::new();
            for input in &inputs {
                events.extend(observing::read(input, &reading, watch)?);
            }
            Ok(self.changing().observe(&events)?)
        })
    }

    fn feedback(&self, py: Python, id: i64, clicked: &Bound<PyAny>) -> Result<()> {
        let clicked = request::ids(clicked)?;
        Ok(py.detach(|| self.changing().feedback(RecommendationId(id), &clicked))?)
    }

    fn learn(&self, py: Python, job: &Job) -> Result<()> {
        job.run(py, |_| Ok(self.changing().settle(forage::now()).and_then(|()| self.engine.learn())?))
    }

    fn save(&self, py: Python) -> Result<()> {
        if self.has_changed.swap(false, Relaxed) {
            py.detach(|| self.engine.save()).inspect_err(|_| self.has_changed.store(true, Relaxed))?;
        }
        Ok(())
    }

    fn back_up(&self, py: Python, file: PathBuf) -> Result<()> {
        self.save(py)?;
        py.detach(|| Ok(forage::back_up(&Store::open_existing(&self.dir)?, &file)?))
    }

    /// The numbers of events and items, and whether there is a model.
    fn status(&self, py: Python) -> Result<(usize, usize, bool)> {
        Ok(py.detach(|| self.engine.status()).map(|status| (status.events, status.items, status.has_model))?)
    }
}

impl Engine {
    fn changing(&self) -> &forage::Engine {
        self.has_changed.store(true, Relaxed);
        &self.engine
    }

    fn request(&self, rules: &Bound<PyDict>) -> PyResult<Request> {
        let request = request(rules)?;
        self.has_changed.fetch_or(request.track, Relaxed);
        Ok(request)
    }

    fn train(&self, recipe: Recipe, watch: &Watch) -> Result<forage::Trained> {
        if self.engine.item_count() == 0 {
            return Err(Failure::value("there are no events or items to train on"));
        }
        let earlier = self.engine.recipe();
        self.engine.set_recipe(recipe)?;
        let trained = self.engine.train(&mut |progress| watch.training(progress));
        // The model that stays in service must go on weighing events as it was trained to.
        Ok(trained.or_else(|error| self.engine.set_recipe(earlier).and(Err(error)))?)
    }

    fn recommend_to(&self, names: impl Iterator<Item = Name>, request: &Request) -> Result<Vec<Recommendation>> {
        let requests: Vec<Request> = names.map(|name| request.clone().addressed_to(Some(name))).collect();
        Ok(self.engine.recommend_many(&requests)?)
    }

    /// There is always a batch, so that a table of no rows has its columns.
    fn in_batches<T: Sync>(
        &self,
        py: Python,
        job: &Job,
        users: &[T],
        recommend: impl Fn(&[T]) -> Result<Vec<Recommendation>> + Sync,
    ) -> Result<Batches> {
        job.run(py, |watch| {
            let mut tabulator = Tabulator::new(&self.engine);
            let mut batches = vec![PyArrowType(tabulator.slates(0, &[]))];
            for (first, batch) in (0..).step_by(BATCH).zip(users.chunks(BATCH)) {
                let fraction = first as f64 / users.len() as f64;
                if watch.show("recommending", Some(fraction), format!("{first} users")).is_break() {
                    break;
                }
                batches.push(PyArrowType(tabulator.slates(first, &recommend(batch)?)));
            }
            Ok(batches)
        })
    }
}

/// Refuses a `dir` that holds no recommender.
#[pyfunction]
pub fn require(py: Python, dir: PathBuf) -> Result<()> {
    Ok(py.detach(|| Store::open_existing(dir).map(drop))?)
}

/// Makes a recommender in `dir` from a backup.
#[pyfunction]
pub fn restore(py: Python, file: PathBuf, dir: PathBuf) -> Result<()> {
    Ok(py.detach(|| Store::restore(&file, &dir))?)
}
