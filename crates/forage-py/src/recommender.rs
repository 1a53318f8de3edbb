//! The engine, for `forage.Recommender`.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_array::{RecordBatch, StringArray};
use arrow_pyarrow::PyArrowType;
use forage::{Item, Location, Recipe, Recommendation, RecommendationId, Request, Selection, Settings, Store, UserKey};
use forage_data::{Input, ReadOptions};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::json;

use crate::error::{Failure, Result};
use crate::frame::{self, Source, Tables};
use crate::job::{Job, Watch};
use crate::observing;
use crate::options::{Options, invalid};
use crate::portable;
use crate::request::{self, request};
use crate::slates::{Batches, Columns, Slate, Tabulator};

/// A string is a database's URL, and a `Path` a directory.
#[derive(FromPyObject)]
pub enum Place {
    Database(String),
    Dir(PathBuf),
}

impl Place {
    fn location(self) -> Result<Location> {
        Ok(match self {
            Self::Database(url) => Location::Database(url.parse()?),
            Self::Dir(dir) => Location::Dir(dir),
        })
    }
}

#[pyclass(frozen)]
pub struct Engine {
    engine: Arc<forage::Engine>,
    location: Location,
    /// One that has only read must not save, or it would replace what a server on its directory has learned since.
    has_changed: AtomicBool,
}

#[pymethods]
impl Engine {
    #[new]
    fn open(py: Python, place: Place, options: &str) -> Result<Self> {
        let settings = Options::read(options, |options| options.over(Settings::default()))?;
        py.detach(|| {
            let location = place.location()?;
            let engine = Arc::new(forage::Engine::with_store(location.open()?, settings)?);
            Ok(Self { engine, location, has_changed: false.into() })
        })
    }

    /// Imports the tables, trains if asked to, and returns both reports as JSON.
    fn fit(&self, py: Python, job: &Job, tables: Tables, trains: bool, options: &str) -> Result<String> {
        let (reading, recipe) = Options::read(options, |options| {
            Ok((options.reading()?, trains.then(|| options.recipe(Recipe::default())).transpose()?))
        })?;
        let sources = frame::sources(tables)?;
        job.run(py, |watch| {
            let import = || watch.import(&mut self.location.open()?, &sources, &reading);
            let imported = (!sources.is_empty()).then(import).transpose()?;
            self.engine.refresh()?;
            let trained = recipe.map(|recipe| self.train(recipe, watch)).transpose()?;
            Ok(json!({ "import": imported, "training": trained }).to_string())
        })
    }

    fn recommend(&self, py: Python, rules: &Bound<PyDict>) -> Result<Slate> {
        let request = Request { pageable: true, ..self.request(rules)? };
        Ok(self.slate(py.detach(|| self.engine.recommend(&request))?, &request))
    }

    fn recommend_page(&self, py: Python, rows: Vec<Bound<PyDict>>) -> Result<Vec<Slate>> {
        let request = |row| Ok(Request { pageable: true, ..self.request(row)? });
        let requests = rows.iter().map(request).collect::<Result<Vec<_>>>()?;
        let slates = py.detach(|| self.engine.recommend_page(&requests))?;
        Ok(slates.into_iter().zip(&requests).map(|(slate, request)| self.slate(slate, request)).collect())
    }

    fn audience(&self, py: Python, item: &Bound<PyAny>, n: usize) -> Result<Vec<(String, f32)>> {
        let item = request::id(item)?;
        Ok(py.detach(|| self.engine.audience(&item, n))?)
    }

    /// As JSON.
    fn scenarios(&self, py: Python) -> Result<String> {
        Ok(serde_json::Value::from_iter(py.detach(|| self.engine.scenarios())?).to_string())
    }

    fn set_scenario(&self, py: Python, name: &str, rules: Option<&Bound<PyDict>>) -> Result<()> {
        let fields = rules.map(request::fields).transpose()?;
        Ok(py.detach(|| {
            fields.map_or_else(|| self.engine.delete_scenario(name), |it| self.engine.put_scenario(name, &it))
        })?)
    }

    /// For the ids in the first column of `users`.
    fn recommend_many(
        &self,
        py: Python,
        job: &Job,
        users: PyArrowType<RecordBatch>,
        rules: &Bound<PyDict>,
    ) -> Result<Batches> {
        let request = self.request(rules)?;
        let ids = forage_data::column_texts(users.0.schema_ref().field(0), users.0.column(0));
        let rows: Vec<usize> = (0..users.0.num_rows()).collect();
        self.tabulator(&request).in_batches(py, job, &rows, |rows| {
            let names: Vec<UserKey> = rows.iter().map(|&row| UserKey::User(ids[row].clone())).collect();
            Ok(self.engine.recommend_many(&names, &request)?)
        })
    }

    /// Returns every user's name too.
    fn recommend_all(
        &self,
        py: Python,
        job: &Job,
        with_sessions: bool,
        rules: &Bound<PyDict>,
    ) -> Result<(PyArrowType<RecordBatch>, Batches)> {
        let (request, names) = (self.request(rules)?, py.detach(|| self.engine.recipients(with_sessions))?);
        let batches = self
            .tabulator(&request)
            .in_batches(py, job, &names, |names| Ok(self.engine.recommend_many(names, &request)?))?;
        let users = Arc::new(StringArray::from_iter_values(names.iter().map(UserKey::text)));
        Ok((PyArrowType(RecordBatch::try_from_iter([("user", users as _)]).map_err(Failure::value)?), batches))
    }

    fn similar(&self, py: Python, item: &Bound<PyAny>, rules: &Bound<PyDict>) -> Result<PyArrowType<RecordBatch>> {
        let (item, request) = (request::id(item)?, request(rules)?);
        py.detach(|| Ok(PyArrowType(self.tabulator(&request).neighbours(&self.engine.similar(&item, &request)?))))
    }

    fn observe_one(&self, py: Python, event: &Bound<PyDict>) -> Result<usize> {
        let batch = observing::one(event)?;
        Ok(observing::acknowledge(py, py.detach(|| self.changing().observe_together(&[&batch]))?.remove(0))?)
    }

    fn observe(&self, py: Python, job: &Job, events: Vec<Source>, options: &str) -> Result<usize> {
        let reading = Options::read(options, Options::reading)?;
        let inputs = events.into_iter().map(Input::try_from).collect::<PyResult<Vec<_>>>()?;
        let receipt = job.run(py, |watch| {
            let reading = ReadOptions { earlier_min_rating: self.location.open_reader()?.min_rating()?, ..reading };
            let events = observing::read(&inputs, &reading, watch)?;
            let batch = forage::EventBatch::new(events).map_err(forage::Error::from)?;
            Ok(self.changing().observe_together(&[&batch])?.remove(0))
        })?;
        Ok(observing::acknowledge(py, receipt)?)
    }

    fn feedback(&self, py: Python, id: i64, clicked: &Bound<PyAny>) -> Result<()> {
        let clicked = request::ids(clicked)?;
        Ok(py.detach(|| self.changing().feedback(RecommendationId(id), &clicked))?)
    }

    /// Returns the counts as JSON.
    fn forget(&self, py: Python, job: &Job, conditions: &str, dry_run: bool) -> Result<String> {
        let selection = Options::read(conditions, |given| {
            let [since, until] = ["since", "until"].map(|name| given.convert(name, forage_data::time_from_json));
            let [kind, item, user, session] =
                ["type", "item", "user", "session"].map(|name| given.convert(name, forage_data::id_from_json));
            Ok(Selection { since: since?, until: until?, kind: kind?, item: item?, user: user?, session: session? })
        })?;
        job.run(py, |watch| {
            if dry_run {
                return Ok(json!(self.engine.preview_forget(&selection)?).to_string());
            }
            let (forgotten, status) = (self.changing().forget(&selection)?, self.engine.status()?);
            if status.has_model && status.unforgotten_users > 0 {
                self.engine.train(&mut |progress| watch.training(progress))?;
            }
            Ok(json!(forgotten).to_string())
        })
    }

    fn learn(&self, py: Python, job: &Job) -> Result<()> {
        self.refuse_if_shared("learn")?;
        job.run(py, |_| Ok(self.changing().settle(forage::now()).and_then(|()| self.engine.learn())?))
    }

    fn save(&self, py: Python) -> Result<()> {
        py.detach(|| self.saved_store().map(drop))
    }

    fn back_up(&self, py: Python, file: PathBuf) -> Result<()> {
        py.detach(|| Ok(forage::back_up(&self.saved_store()?, &file).map(drop)?))
    }

    /// Calls `write` with each batch of users' profiles, and returns the model.
    fn export(&self, py: Python, job: &Job, write: Py<PyAny>) -> Result<Vec<u8>> {
        job.run(py, |watch| portable::export(&self.engine, &write, watch))
    }

    /// Where it is, the numbers of events and items, and whether there is a model.
    fn status(&self, py: Python) -> Result<(String, usize, usize, bool)> {
        let status = py.detach(|| self.engine.status())?;
        Ok((self.location.to_string(), status.events, status.items, status.has_model))
    }
}

impl Engine {
    /// A connection of its own, to a store that has all that this engine has learned.
    pub fn saved_store(&self) -> Result<Store> {
        if self.has_changed.swap(false, Relaxed) && !self.engine.is_shared() {
            self.engine.save().inspect_err(|_| self.has_changed.store(true, Relaxed))?;
        }
        Ok(self.location.open_reader()?)
    }

    /// Only the leader of a database's replicas may tune and save.
    fn refuse_if_shared(&self, what: &str) -> Result<()> {
        if self.engine.is_shared() {
            Err(invalid(what, "on a database, that is left to `forage serve`"))
        } else {
            Ok(())
        }
    }

    fn slate(&self, recommendation: Recommendation, request: &Request) -> Slate {
        Slate { engine: self.engine.clone(), recommendation, columns: Columns::of(request) }
    }

    fn tabulator(&self, request: &Request) -> Tabulator<impl Fn(&str) -> Option<Item> + Send> {
        Tabulator::new(|item| self.engine.item(item), Columns::of(request))
    }

    fn changing(&self) -> &forage::Engine {
        self.has_changed.store(true, Relaxed);
        &self.engine
    }

    fn request(&self, rules: &Bound<PyDict>) -> Result<Request> {
        let request = request(rules)?;
        if request.track {
            self.refuse_if_shared("track")?;
            self.changing();
        }
        Ok(request)
    }

    fn train(&self, recipe: Recipe, watch: &Watch) -> Result<forage::Trained> {
        if self.engine.item_count() == 0 {
            return Err(Failure::value("there are no events or items to train on"));
        }
        let earlier = self.engine.recipe();
        self.engine.set_recipe(recipe.after(earlier.clone()))?;
        let trained = self.engine.train(&mut |progress| watch.training(progress));
        // The model that stays in service must go on weighing events as it was trained to.
        Ok(trained.or_else(|error| self.engine.set_recipe(earlier).and(Err(error)))?)
    }
}

/// Refuses a place that holds no recommender.
#[pyfunction]
pub fn require(py: Python, place: Place) -> Result<()> {
    py.detach(|| Ok(place.location()?.open_existing().map(drop)?))
}

/// Makes a recommender in `dir` from a backup.
#[pyfunction]
pub fn restore(py: Python, file: PathBuf, dir: PathBuf) -> Result<()> {
    Ok(py.detach(|| Store::restore(&file, &dir))?)
}
