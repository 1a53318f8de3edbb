//! What can be read: a file, or a table in memory.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::format::columnar::Frame;

/// Something to [`read`](super::read). Any path converts into one.
#[derive(Clone)]
pub enum Input {
    /// A file or a folder of parts. The path `-` is standard input, and `shop.xlsx/Orders` is one sheet of a workbook
    /// or one file of an archive.
    Path(PathBuf),
    /// A table in memory.
    Frame(Arc<Frame>),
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
            Self::Frame(frame) => frame.name.fmt(out),
        }
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Input({self})")
    }
}
