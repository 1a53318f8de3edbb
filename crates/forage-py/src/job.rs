//! Long calls, which let go of the GIL, show progress and obey Ctrl-C.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use forage::{Progress, Store};
use forage_data::ReadOptions;
use forage_store::Sources;
use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError};
use pyo3::prelude::*;

use crate::error::Result;

const TICK: Duration = Duration::from_millis(100);

/// How a long call runs: on how many threads, and whom it tells of its progress.
#[pyclass(frozen)]
pub struct Job {
    /// 0 for one per core.
    threads: usize,
    /// Has the methods `note(text)` and `show(stage, fraction, detail)`.
    reporter: Py<PyAny>,
}

#[derive(Default)]
struct News {
    /// Those not yet passed on.
    notes: Vec<String>,
    progress: Option<(&'static str, Option<f64>, String)>,
}

/// The work's end of a [`Job`].
#[derive(Default)]
pub struct Watch {
    pub interrupt: Arc<AtomicBool>,
    news: Mutex<News>,
}

#[pymethods]
impl Job {
    #[new]
    fn new(threads: usize, reporter: Py<PyAny>) -> Self {
        Self { threads, reporter }
    }
}

impl Job {
    /// Runs `work` on other threads, since only this one can hear Python's signals. An interrupted call still waits
    /// for the work to stop, so that nothing goes on unseen.
    pub fn run<T: Send>(&self, py: Python, work: impl FnOnce(&Watch) -> Result<T> + Send) -> Result<T> {
        // Not the global pool, whose threads a forked process would wait on for ever.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads).build();
        let pool = pool.map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
        let (watch, mut outcome) = (Watch::default(), None);
        let mut heard = Ok(());
        py.detach(|| {
            let (working, finished) = mpsc::channel::<()>();
            pool.in_place_scope(|scope| {
                scope.spawn(|_| {
                    let _until_finished = working;
                    outcome = Some(work(&watch));
                });
                while heard.is_ok() && finished.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout) {
                    heard = Python::attach(|py| self.report(py, &watch));
                }
                watch.interrupt.store(true, Relaxed);
            });
        });
        heard.and_then(|()| self.report(py, &watch))?;
        outcome.expect("the scope waited for the work")
    }

    fn report(&self, py: Python, watch: &Watch) -> PyResult<()> {
        py.check_signals()?;
        let (notes, progress) = watch.edit(|news| (std::mem::take(&mut news.notes), news.progress.clone()));
        notes.into_iter().try_for_each(|note| self.reporter.call_method1(py, "note", (note,)).map(drop))?;
        progress.map_or(Ok(()), |progress| self.reporter.call_method1(py, "show", progress).map(drop))
    }
}

impl Watch {
    fn edit<T>(&self, change: impl FnOnce(&mut News) -> T) -> T {
        change(&mut self.news.lock().unwrap_or_else(|poisoned| poisoned.into_inner()))
    }

    pub fn note(&self, text: String) {
        self.edit(|news| {
            news.notes.push(text);
            news.progress = None;
        });
    }

    /// Says how far the work has come, and answers whether it is to go on.
    pub fn show(&self, stage: &'static str, fraction: Option<f64>, detail: String) -> ControlFlow<()> {
        self.edit(|news| news.progress = Some((stage, fraction, detail)));
        if self.interrupt.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    pub fn training(&self, Progress { epoch, epochs, fraction, loss, .. }: &Progress) -> ControlFlow<()> {
        self.show("training", Some(*fraction), format!("epoch {epoch} of {epochs}, loss {loss:.3}"))
    }

    /// Says that `done` users have had their turn, and fails if the work is to stop.
    pub fn users(&self, stage: &'static str, done: usize, of: usize) -> Result<()> {
        let flow = self.show(stage, Some(done as f64 / of as f64), format!("{done} users"));
        flow.continue_value().ok_or_else(|| PyKeyboardInterrupt::new_err(()).into())
    }

    /// Imports into `store`, notes how each source was read, and returns the report.
    pub fn import(&self, store: &mut Store, sources: &Sources, options: &ReadOptions) -> Result<serde_json::Value> {
        let report = store.import(sources, options, |_, rows| self.show("reading", None, format!("{rows} rows")))?;
        self.note(forage_cli::account(&report));
        Ok(serde_json::json!(report))
    }
}
