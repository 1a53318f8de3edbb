//! Values on their way into and out of either database.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Backups hold these, so the variants must keep their order.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Cell<'a> {
    Null,
    Integer(i64),
    Real(f64),
    /// UTF-8.
    Text(#[serde(serialize_with = "as_bytes")] &'a [u8]),
    Blob(#[serde(serialize_with = "as_bytes")] &'a [u8]),
}

/// Serde would write a slice one byte at a time.
pub(crate) fn as_bytes<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

pub(crate) trait ToCell {
    fn cell(&self) -> Cell<'_>;
}

pub(crate) trait FromCell: Sized {
    fn from_cell(cell: Cell) -> Option<Self>;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl ToCell for $type {
            fn cell(&self) -> Cell<'_> {
                Cell::Integer((*self).into())
            }
        }

        impl FromCell for $type {
            fn from_cell(cell: Cell) -> Option<Self> {
                if let Cell::Integer(number) = cell { <$type>::try_from(number).ok() } else { None }
            }
        }
    )*};
}

integers!(i32, u32, i64);

impl ToCell for f32 {
    fn cell(&self) -> Cell<'_> {
        Cell::Real((*self).into())
    }
}

impl FromCell for f32 {
    fn from_cell(cell: Cell) -> Option<Self> {
        if let Cell::Real(number) = cell { Some(number as f32) } else { None }
    }
}

impl FromCell for f64 {
    fn from_cell(cell: Cell) -> Option<Self> {
        if let Cell::Real(number) = cell { Some(number) } else { None }
    }
}

impl ToCell for str {
    fn cell(&self) -> Cell<'_> {
        Cell::Text(self.as_bytes())
    }
}

impl FromCell for String {
    fn from_cell(cell: Cell) -> Option<Self> {
        Self::from_utf8(Vec::from_cell(cell)?).ok()
    }
}

impl ToCell for [u8] {
    fn cell(&self) -> Cell<'_> {
        Cell::Blob(self)
    }
}

impl FromCell for Vec<u8> {
    fn from_cell(cell: Cell) -> Option<Self> {
        if let Cell::Text(bytes) | Cell::Blob(bytes) = cell { Some(bytes.to_vec()) } else { None }
    }
}

impl<T: ToCell> ToCell for Option<T> {
    fn cell(&self) -> Cell<'_> {
        self.as_ref().map_or(Cell::Null, T::cell)
    }
}

impl<T: FromCell> FromCell for Option<T> {
    fn from_cell(cell: Cell) -> Option<Self> {
        if let Cell::Null = cell { Some(None) } else { T::from_cell(cell).map(Some) }
    }
}

impl<T: ToCell + ?Sized> ToCell for &T {
    fn cell(&self) -> Cell<'_> {
        T::cell(self)
    }
}

/// The parameters of one statement.
pub(crate) trait Params {
    fn with<R>(&self, run: impl FnOnce(&[Cell]) -> R) -> R;
}

impl Params for &[Cell<'_>] {
    fn with<R>(&self, run: impl FnOnce(&[Cell]) -> R) -> R {
        run(self)
    }
}

impl<T: ToCell> Params for [T; 1] {
    fn with<R>(&self, run: impl FnOnce(&[Cell]) -> R) -> R {
        run(&[self[0].cell()])
    }
}

macro_rules! tuples {
    ($(($($type:ident $at:tt),*))*) => {$(
        impl<$($type: ToCell),*> Params for ($($type,)*) {
            fn with<R>(&self, run: impl FnOnce(&[Cell]) -> R) -> R {
                run(&[$(self.$at.cell()),*])
            }
        }
    )*};
}

tuples!(() (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

/// One row of an answer.
pub(crate) struct Row<'a>(pub &'a [Cell<'a>]);

impl Row<'_> {
    pub fn get<T: FromCell>(&self, column: usize) -> Result<T> {
        T::from_cell(self.0[column]).ok_or(Error::Damaged("a row"))
    }
}
