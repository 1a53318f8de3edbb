//! A table with named columns, and a sample of its rows to judge them by.

use std::sync::Arc;

use super::error::Problem;
use super::format::row::{Format, Row, commonest_width};
use super::names::simplified;
use crate::rules::is_missing;
use crate::rules::number::Numbers;

/// How many rows are looked at to tell what columns hold.
const SAMPLE_ROWS: usize = 1000;
const SAMPLE_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub(crate) struct Table {
    pub format: Arc<dyn Format>,
    /// A column without a name is called `column_N`.
    pub names: Vec<String>,
    pub has_header: bool,
    /// The first rows that could be split into cells.
    pub rows: Vec<Row>,
}

impl Table {
    pub fn new(format: Arc<dyn Format>) -> Result<Self, Problem> {
        let (mut rows, mut bytes) = (Vec::new(), 0);
        format.scan(&mut |row| {
            bytes += row.bytes();
            rows.push(row.clone());
            Ok(rows.len() < SAMPLE_ROWS && bytes < SAMPLE_BYTES)
        })?;
        rows.retain(|row| row.fault.is_none());
        let header = format.header();
        let has_header = header.as_deref().is_some_and(|names| !are_made_up(names));
        let mut names = header.unwrap_or_else(|| vec![String::new(); commonest_width(&rows)]);
        for (index, name) in names.iter_mut().enumerate().filter(|(_, name)| name.is_empty()) {
            *name = unnamed(index);
        }
        Ok(Self { format, names, has_header, rows })
    }

    pub fn is_named(&self, column: usize) -> bool {
        self.names[column] != unnamed(column)
    }

    /// The column with this name, or else with this name but for case and punctuation, or with this number from 1.
    pub fn find(&self, name: &str) -> Option<usize> {
        let loose = simplified(name);
        // `items[].sku` is not the column `items`, although `Price [EUR]` is `price`.
        let is_alike = |other: &String| simplified(other) == loose && other.contains("[]") == name.contains("[]");
        (self.names.iter().position(|exact| exact == name))
            .or_else(|| self.names.iter().position(is_alike))
            .or_else(|| name.parse::<usize>().ok()?.checked_sub(1).filter(|&column| column < self.names.len()))
    }

    /// The column's first cells that are not missing.
    pub fn sample(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.rows.iter().map(move |row| row.cell(column)).filter(|cell| !is_missing(cell))
    }

    /// The reader of a column's numbers.
    pub fn numbers(&self, column: usize) -> Numbers {
        Numbers::of(self.sample(column), self.format.favours_decimal_comma())
    }

    /// Whether most of the column's first cells pass a test.
    pub fn mostly(&self, column: usize, test: impl Fn(&str) -> bool) -> bool {
        self.sample(column).filter(|cell| test(cell)).count() * 2 > self.sample(column).count()
    }

    /// Whether over nine in ten of them do.
    pub fn nearly_all(&self, column: usize, test: impl Fn(&str) -> bool) -> bool {
        let allowed = self.sample(column).count().div_ceil(10);
        allowed > 0 && self.sample(column).filter(|cell| !test(cell)).nth(allowed - 1).is_none()
    }

    /// How many different values those cells have.
    pub fn distinct(&self, column: usize) -> usize {
        self.sample(column).collect::<foldhash::HashSet<_>>().len()
    }

    /// Why the row's cells cannot be matched to the columns. It may stop short, but not before `needed` cells.
    #[inline]
    pub fn check(&self, row: &Row, needed: usize) -> Result<(), String> {
        let width = self.names.len();
        match &row.fault {
            Some(fault) => Err(fault.clone()),
            None if row.len() < needed || row.len() > width && row.filled() > width => {
                Err(format!("expected {width} cells, found {}", row.len()))
            }
            None => Ok(()),
        }
    }
}

fn unnamed(column: usize) -> String {
    format!("column_{}", column + 1)
}

/// Whether the names are those that pandas, Polars or Spark gives the columns of a file without a header.
fn are_made_up(names: &[String]) -> bool {
    let numbers = || names.iter().map(|name| name.trim_start_matches("column_").trim_start_matches("_c").parse().ok());
    [0, 1].into_iter().any(|first| numbers().eq((first..first + names.len()).map(Some)))
}
