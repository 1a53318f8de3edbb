//! What can be read: a file, or a table in memory.

use std::fmt;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use super::error::Problem;
use super::table::{Format, Row, Visit};

/// Something to [`read`](super::read). Any path converts into one.
#[derive(Clone)]
pub enum Input {
    /// The path `-` is standard input.
    Path(PathBuf),
    Frame(Arc<dyn Frame>),
}

/// A table in memory, such as a data frame. Its cells are given as text, so that the rules for files apply to it.
pub trait Frame: Send + Sync {
    /// What messages call the table.
    fn name(&self) -> &str;

    fn columns(&self) -> Vec<String>;

    /// Visits the rows from the start, until told to stop. A null is empty, a list is JSON and a time is ISO 8601.
    fn scan(&self, visit: &mut dyn FnMut(&[String]) -> ControlFlow<()>);
}

impl<P: Into<PathBuf>> From<P> for Input {
    fn from(path: P) -> Self {
        Self::Path(path.into())
    }
}

impl fmt::Display for Input {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(out),
            Self::Frame(frame) => frame.name().fmt(out),
        }
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Input({self})")
    }
}

impl Format for Arc<dyn Frame> {
    fn describe(&self) -> String {
        "a data frame".to_owned()
    }

    fn header(&self) -> Option<Vec<String>> {
        Some(self.columns())
    }

    fn scan(&self, visit: Visit) -> Result<(), Problem> {
        let (mut row, mut outcome) = (Row::default(), Ok(true));
        Frame::scan(&**self, &mut |cells| {
            row.start(row.line + 1, "");
            cells.iter().for_each(|cell| row.push(cell));
            outcome = visit(&row);
            if matches!(outcome, Ok(true)) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        outcome.map(drop)
    }
}
