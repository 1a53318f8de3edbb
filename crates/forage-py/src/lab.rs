//! Evaluation, simulation and estimates. Each returns its result as JSON.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use forage::{Recipe, Settings, Store};
use forage_data::ReadOptions;
use forage_lab::estimation;
use forage_lab::evaluation::{self, Split};
use forage_lab::simulation::{self, Log};
use forage_store::Sources;
use pyo3::prelude::*;
use serde_json::json;

use crate::error::Result;
use crate::frame::{self, Tables};
use crate::job::{Job, Watch};
use crate::options::{Options, invalid};
use crate::recommender::Engine;

fn load(sources: &Sources, reading: &ReadOptions, watch: &Watch) -> Result<Store> {
    let mut store = Store::in_memory()?;
    watch.import(&mut store, sources, reading).map(|_| store)
}

#[pyfunction]
pub fn evaluate(py: Python, job: &Job, tables: Tables, options: &str) -> Result<String> {
    let (reading, options) = Options::read(options, |options| {
        let unknown = |name: &str| invalid("split", format_args!("expected visit, last or time, not {name:?}"));
        let split = options
            .take::<String>("split")?
            .map(|name| name.parse::<Split>().map_err(|_| unknown(&name)))
            .transpose()?;
        let n = options.take("n")?.map_or(10, std::num::NonZeroUsize::get);
        let (reading, recipe) = (options.reading()?, options.recipe(Recipe::default())?);
        let settings = options.over(Settings { explore: 0.0, ..Settings::default() })?;
        Ok((reading, evaluation::Options { split, n, recipe, settings }))
    })?;
    let sources = frame::sources(tables)?;
    job.run(py, |watch| {
        let store = load(&sources, &reading, watch)?;
        Ok(json!(evaluation::evaluate(store, &options, &mut |progress| watch.training(progress))?).to_string())
    })
}

/// Also returns the web page, if given the `command` to show on it.
#[pyfunction]
pub fn simulate(
    py: Python,
    job: &Job,
    world: &str,
    tables: Tables,
    options: &str,
    command: Option<&str>,
) -> Result<(String, Option<String>)> {
    let (reading, mut plan) = Options::read(options, |options| {
        let mut plan = simulation::Options::new(world.parse()?);
        if let Some(names) = options.take::<Vec<String>>("policies")? {
            plan.contestants = names.iter().map(|name| name.parse()).collect::<simulation::Result<_>>()?;
        }
        for (name, instead) in
            [("policy", "give policies="), ("arms", "give policies="), ("repeats", "the world decides")]
        {
            if options.take::<serde_json::Value>(name)?.is_some() {
                return Err(invalid(name, format_args!("a simulation does not take it; {instead}")));
            }
        }
        plan.seeds = options.take("seeds")?.unwrap_or(plan.seeds);
        (plan.n, plan.steps, plan.users) = (options.take("n")?, options.take("steps")?, options.take("users")?);
        (plan.liked, plan.sweeps) = (options.take("liked")?, options.take("sweeps")?);
        let reading = options.reading()?;
        (plan.recipe, plan.settings) = (options.recipe(plan.recipe)?, options.over(plan.settings)?);
        Ok((reading, plan))
    })?;
    let sources = frame::sources(tables)?;
    plan.check(!sources.is_empty())?;
    job.run(py, |watch| {
        let read = || -> Result<Log> { Ok(Log::read(&load(&sources, &reading, watch)?)?) };
        let log = (!sources.is_empty()).then(read).transpose()?;
        plan.interrupt = watch.interrupt.clone();
        let (finished, runs) = (AtomicUsize::new(0), plan.runs());
        let show =
            |done| _ = watch.show("simulating", Some(done as f64 / runs as f64), format!("{done} of {runs} runs"));
        show(0);
        let results = [simulation::simulate(&plan, log.as_ref(), &|| show(finished.fetch_add(1, Relaxed) + 1))?];
        let page = command.map(|command| simulation::report(&results, command)).transpose()?;
        Ok((json!(results[0]).to_string(), page))
    })
}

/// From the impressions that `own` has logged, or else from those in the tables.
#[pyfunction]
pub fn estimate(py: Python, job: &Job, own: Option<&Engine>, tables: Tables, options: &str) -> Result<String> {
    let (reading, options) =
        Options::read(options, |options| Ok((options.reading()?, options.over(estimation::Options::default())?)))?;
    let sources = frame::sources(tables)?;
    job.run(py, |watch| {
        let store = own.map_or_else(|| load(&sources, &reading, watch), Engine::saved_store)?;
        Ok(json!(estimation::estimate(&store, &options)?).to_string())
    })
}
