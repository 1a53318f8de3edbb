//! `forage._forage`, the native half of the Python package. Users call the half in `python/forage`, which has the
//! docstrings and brings every kind of table to one Arrow form.
//!
//! `recommender` wraps the engine and `lab` the experiments. A `Job` runs a long call without the GIL. Options come
//! as JSON, so that a new field of the engine's settings or recipe needs no code here.

mod error;
mod frame;
mod job;
mod lab;
mod observing;
mod options;
mod portable;
mod recommender;
mod request;
mod slates;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs a `forage` command line, and returns its exit status.
#[pyfunction]
fn command(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| forage_cli::main(&arguments))
}

#[pymodule(name = "_forage")]
mod module {
    #[pymodule_export]
    use super::{
        command,
        frame::ids,
        job::Job,
        lab::{estimate, evaluate, simulate},
        observing::bodies,
        portable::Ranker,
        recommender::{Engine, require, restore},
        request::request_body,
        slates::Slate,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
