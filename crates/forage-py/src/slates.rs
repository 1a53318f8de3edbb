//! Recommendations on their way to Python.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Int32Array, Int64Array, RecordBatch, StringArray};
use arrow_pyarrow::PyArrowType;
use forage::{Engine, Item, Recommendation, Recommended, Request};
use pyo3::prelude::*;

use crate::error::Result;
use crate::job::Job;

/// Users between two looks for Ctrl-C.
const BATCH: usize = 1024;

pub type Batches = Vec<PyArrowType<RecordBatch>>;

/// One recommendation. Its parts become Python's only when they are asked for.
#[pyclass(frozen)]
pub struct Slate {
    pub engine: Arc<Engine>,
    pub recommendation: Recommendation,
    pub columns: Columns,
}

/// Which of a table's optional columns a request calls for.
#[derive(Clone, Default)]
pub struct Columns {
    tracked: bool,
    may_boost: bool,
    because: bool,
    fields: Vec<String>,
}

impl Columns {
    pub fn of(request: &Request) -> Self {
        Self {
            tracked: request.track,
            may_boost: request.may_boost(),
            because: request.tabulates_because(),
            fields: request.fields.clone().unwrap_or_default(),
        }
    }
}

#[pymethods]
impl Slate {
    #[getter]
    fn id(&self) -> Option<i64> {
        self.recommendation.id.map(|id| id.0)
    }

    #[getter]
    fn tracked(&self) -> bool {
        self.columns.tracked
    }

    #[getter]
    fn basis(&self) -> &'static str {
        self.recommendation.basis.into()
    }

    #[getter]
    fn arm(&self) -> Option<&str> {
        self.recommendation.arm.as_deref()
    }

    #[getter]
    fn items(&self) -> Vec<&str> {
        self.recommendation.items.iter().map(|item| &*item.item).collect()
    }

    #[getter]
    fn scores(&self) -> Vec<f32> {
        self.recommendation.items.iter().map(|item| item.score).collect()
    }

    #[getter]
    fn because(&self) -> Vec<Option<&str>> {
        self.recommendation.items.iter().map(|item| item.because.as_deref()).collect()
    }

    /// As JSON.
    fn fields(&self) -> String {
        let fields = self.recommendation.items.iter().map(|item| item.fields.clone().unwrap_or_default());
        serde_json::Value::from_iter(fields).to_string()
    }

    fn table(&self) -> PyArrowType<RecordBatch> {
        let mut tabulator = Tabulator::new(|item| self.engine.item(item), self.columns.clone());
        PyArrowType(tabulator.slates(0, std::slice::from_ref(&self.recommendation)))
    }
}

/// Makes tables, and looks each item up only once.
pub struct Tabulator<F> {
    find: F,
    columns: Columns,
    /// Each item's text in the fields that get a column.
    texts: HashMap<String, Vec<Option<String>>>,
}

impl<F: Fn(&str) -> Option<Item> + Send> Tabulator<F> {
    pub fn new(find: F, mut columns: Columns) -> Self {
        columns.fields.insert(0, "title".into());
        Self { find, columns, texts: HashMap::new() }
    }

    /// There is always a batch, so that a table of no rows has its columns.
    pub fn in_batches<T: Sync>(
        mut self,
        py: Python,
        job: &Job,
        users: &[T],
        recommend: impl Fn(&[T]) -> Result<Vec<Recommendation>> + Sync,
    ) -> Result<Batches> {
        job.run(py, |watch| {
            let mut batches = vec![PyArrowType(self.slates(0, &[]))];
            for (first, batch) in (0..).step_by(BATCH).zip(users.chunks(BATCH)) {
                watch.users("recommending", first, users.len())?;
                batches.push(PyArrowType(self.slates(first, &recommend(batch)?)));
            }
            Ok(batches)
        })
    }

    /// A row for each item. The column `slate` numbers the slates from `first`, for Python to put users in its place.
    fn slates(&mut self, first: usize, slates: &[Recommendation]) -> RecordBatch {
        let items = || slates.iter().flat_map(|slate| &slate.items);
        let numbers = (first as i64..).zip(slates).flat_map(|(number, slate)| slate.items.iter().map(move |_| number));
        let ranks = slates.iter().flat_map(|slate| 1..=slate.items.len() as i32);
        let names: Vec<&str> = items().map(|item| &*item.item).collect();
        let scores = ("score", items().map(|item| item.score).collect());
        let part = |(at, name)| (name, items().map(|item| item.parts()[at]).collect());
        // Only a tracked slate is drawn at random.
        let Columns { tracked, may_boost, because, .. } = self.columns;
        let parts = Recommended::PARTS
            .into_iter()
            .enumerate()
            .filter(|&(_, name)| (tracked || name != "random") && (may_boost || name != "boost"))
            .map(part);
        let propensities = tracked.then(|| ("probability", items().map(|item| item.probability).collect()));
        let parts = [scores].into_iter().chain(parts).chain(propensities);
        let parts = parts.map(|(name, values): (_, Float32Array)| (name, Arc::new(values) as ArrayRef));
        let reasons = || StringArray::from_iter(items().map(|item| item.because.as_deref()));
        let because = because.then(|| ("because", Arc::new(reasons()) as ArrayRef));
        self.table(numbers.collect(), ranks.collect(), &names, parts.chain(because))
    }

    pub fn neighbours(&mut self, neighbours: &[(String, f32)]) -> RecordBatch {
        let (names, scores): (Vec<&str>, Vec<f32>) = neighbours.iter().map(|(item, score)| (&**item, *score)).unzip();
        let scores: ArrayRef = Arc::new(Float32Array::from(scores));
        self.table(vec![0; names.len()], (1..=names.len() as i32).collect(), &names, [("score", scores)])
    }

    fn table<'a>(
        &'a mut self,
        slates: Vec<i64>,
        ranks: Vec<i32>,
        items: &[&str],
        details: impl IntoIterator<Item = (&'a str, ArrayRef)>,
    ) -> RecordBatch {
        for &item in items {
            if !self.texts.contains_key(item) {
                let found = (self.find)(item);
                let texts = self.columns.fields.iter().map(|name| forage::field_text(&found.as_ref()?.fields, name));
                self.texts.insert(item.to_owned(), texts.collect());
            }
        }
        let mut columns: Vec<(&str, ArrayRef)> = vec![
            ("slate", Arc::new(Int64Array::from(slates))),
            ("rank", Arc::new(Int32Array::from(ranks))),
            ("item", Arc::new(StringArray::from_iter_values(items))),
        ];
        columns.extend(details);
        for (at, name) in self.columns.fields.iter().enumerate() {
            if name != "user" && columns.iter().all(|(taken, _)| taken != name) {
                let texts = StringArray::from_iter(items.iter().map(|&item| self.texts[item][at].as_deref()));
                columns.push((name, Arc::new(texts)));
            }
        }
        // All may be null, or batches would differ in their schemas.
        let columns = columns.into_iter().map(|(name, values)| (name, values, true));
        RecordBatch::try_from_iter_with_nullable(columns).expect("the columns are equally long")
    }
}
