//! Forage's errors as Python's ordinary exceptions.

use std::io;

use forage::{Error, StoreError};
use forage_data::{Problem, ReadError};
use forage_lab::{estimation, evaluation, simulation};
use pyo3::PyTypeInfo;
use pyo3::exceptions::{
    PyConnectionError, PyFileExistsError, PyFileNotFoundError, PyKeyError, PyOSError, PyRuntimeError, PyTimeoutError,
    PyValueError,
};
use pyo3::prelude::*;

pub type Result<T> = std::result::Result<T, Failure>;

/// An exception, which unlike `PyErr` can be converted into from the other crates' errors.
pub struct Failure(PyErr);

impl Failure {
    /// With the error's causes in its message.
    fn new<T: PyTypeInfo>(error: impl Into<anyhow::Error>) -> Self {
        Self(PyErr::new::<T, _>(format!("{:#}", error.into())))
    }

    pub fn value(message: impl ToString) -> Self {
        Self(PyValueError::new_err(message.to_string()))
    }
}

impl From<Failure> for PyErr {
    fn from(Failure(error): Failure) -> Self {
        error
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<ReadError> for Failure {
    fn from(error: ReadError) -> Self {
        match &error.problem {
            Problem::Io(cause) => Self(io::Error::new(cause.kind(), error.to_string()).into()),
            _ => Self::new::<PyValueError>(error),
        }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        use StoreError::*;
        match error {
            Read(error) => error.into(),
            Missing(_) => Self::new::<PyFileNotFoundError>(error),
            Occupied(_) => Self::new::<PyFileExistsError>(error),
            Busy => Self::new::<PyTimeoutError>(error),
            Unreachable(_) | OutOfStep => Self::new::<PyConnectionError>(error),
            BadAddress(_) | IdLength { .. } | Nobody | TooManyKinds | TooManyEvents | NothingToImport { .. } => {
                Self::new::<PyValueError>(error)
            }
            _ => Self::new::<PyOSError>(error),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use forage_model::Error::BadOption;
        match error {
            Error::Store(error) => error.into(),
            Error::Invalid { .. } | Error::Entry(_) | Error::Model(BadOption { .. }) => {
                Self::new::<PyValueError>(error)
            }
            Error::Unknown { .. } => Self::new::<PyKeyError>(error),
            _ => Self::new::<PyRuntimeError>(error),
        }
    }
}

impl From<evaluation::Error> for Failure {
    fn from(error: evaluation::Error) -> Self {
        match error {
            evaluation::Error::Engine(error) => error.into(),
            _ => Self::new::<PyValueError>(error),
        }
    }
}

impl From<simulation::Error> for Failure {
    fn from(error: simulation::Error) -> Self {
        match error {
            simulation::Error::Engine(error) => error.into(),
            simulation::Error::Store(error) => error.into(),
            _ => Self::new::<PyValueError>(error),
        }
    }
}

impl From<estimation::Error> for Failure {
    fn from(error: estimation::Error) -> Self {
        match error {
            estimation::Error::Engine(error) => error.into(),
            estimation::Error::Store(error) => error.into(),
            _ => Self::new::<PyValueError>(error),
        }
    }
}
