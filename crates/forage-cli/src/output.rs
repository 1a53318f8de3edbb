//! Results on standard output, as a table, JSON or CSV.

use std::io::{self, BufWriter, Write};

use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
    Csv,
}

/// One value of a result.
pub enum Cell<'a> {
    /// An id, written as it is so that it joins back to the user's own tables.
    Id(&'a str),
    /// Any other text, which a spreadsheet must not run as a formula.
    Text(&'a str),
    Count(u64),
    Number(f64),
    /// A share that may be small, and whose digits matter.
    Rate(f64),
}

impl Cell<'_> {
    fn for_table(&self) -> String {
        match self {
            Self::Id(text) | Self::Text(text) => text.replace(char::is_control, " "),
            Self::Count(count) => count.to_string(),
            // Four decimals would leave a small probability one digit or none.
            Self::Number(number) if *number != 0.0 && number.abs() < 0.001 => format!("{number:.1e}"),
            Self::Number(number) => format!("{number:.4}"),
            Self::Rate(rate) => format!("{rate:.7}"),
        }
    }

    fn for_csv(&self) -> String {
        let is_formula = |text: &str| text.starts_with(['=', '+', '-', '@', '\t', '\r']);
        match self {
            Self::Id(text) if text.parse::<f64>().is_ok() => text.to_string(),
            Self::Id(text) | Self::Text(text) if is_formula(text) => format!("'{text}"),
            Self::Id(text) | Self::Text(text) => text.to_string(),
            Self::Count(count) => count.to_string(),
            Self::Number(number) | Self::Rate(number) => (*number as f32).to_string(),
        }
    }
}

/// Prints `json` or the rows, whichever `format` asks for.
pub fn print<'a>(
    format: Format,
    json: &impl Serialize,
    columns: &[&str],
    rows: impl IntoIterator<Item = Vec<Cell<'a>>>,
) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match format {
        Format::Json => {
            serde_json::to_writer(&mut out, json)?;
            writeln!(out)?;
        }
        Format::Csv => write_csv(&mut out, Some(columns), rows)?,
        Format::Table => writeln!(out, "{}", table(columns, rows).trim_fmt())?,
    }
    out.flush()
}

/// Prints a long list a part at a time. A table has only one part, since its columns must line up.
pub struct List {
    format: Format,
    parts: usize,
    rows: usize,
}

impl List {
    pub fn new(format: Format) -> Self {
        Self { format, parts: 0, rows: 0 }
    }

    /// As [`print`], with a JSON value for each row.
    pub fn add<'a>(
        &mut self,
        json: &[impl Serialize],
        columns: &[&str],
        rows: impl IntoIterator<Item = Vec<Cell<'a>>>,
    ) -> io::Result<()> {
        let mut out = BufWriter::new(io::stdout().lock());
        self.parts += 1;
        match self.format {
            Format::Json => json.iter().try_for_each(|row| {
                out.write_all(if self.rows == 0 { b"[" } else { b"," })?;
                self.rows += 1;
                io::Result::Ok(serde_json::to_writer(&mut out, row)?)
            })?,
            Format::Csv => write_csv(&mut out, (self.parts == 1).then_some(columns), rows)?,
            Format::Table => print(Format::Table, &(), columns, rows)?,
        }
        out.flush()
    }

    pub fn finish(self) -> io::Result<()> {
        match self.format {
            Format::Json => writeln!(io::stdout(), "{}", if self.rows == 0 { "[]" } else { "]" }),
            _ => Ok(()),
        }
    }
}

fn write_csv<'a>(
    out: impl Write,
    header: Option<&[&str]>,
    rows: impl IntoIterator<Item = Vec<Cell<'a>>>,
) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    header.map(|columns| csv.write_record(columns)).transpose().map_err(io_error)?;
    for row in rows {
        csv.write_record(row.iter().map(Cell::for_csv)).map_err(io_error)?;
    }
    csv.flush()
}

fn table<'a>(columns: &[&str], rows: impl IntoIterator<Item = Vec<Cell<'a>>>) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(columns);
    let mut has_numbers = vec![false; columns.len()];
    for row in rows {
        for (has_numbers, cell) in has_numbers.iter_mut().zip(&row) {
            *has_numbers |= matches!(cell, Cell::Count(_) | Cell::Number(_) | Cell::Rate(_));
        }
        table.add_row(row.iter().map(Cell::for_table));
    }
    for (column, has_numbers) in table.column_iter_mut().zip(has_numbers) {
        column.set_padding((0, 2));
        column.set_cell_alignment(if has_numbers { CellAlignment::Right } else { CellAlignment::Left });
    }
    table
}

/// The `csv` crate's own conversion hides the kind, which tells a closed pipe from a failure.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn csv_keeps_a_formula_as_text_and_a_negative_id_as_it_is() {
        assert_eq!(Cell::Text("=1+1").for_csv(), "'=1+1");
        assert_eq!(Cell::Id("@SUM(A1)").for_csv(), "'@SUM(A1)");
        assert_eq!(Cell::Id("-7").for_csv(), "-7");
    }

    #[test]
    fn a_table_aligns_numbers_right_and_keeps_small_ones_readable() {
        let rows = [vec![Cell::Text("a\nb"), Cell::Number(12.5)], vec![Cell::Id("7"), Cell::Number(0.000031)]];
        assert_eq!(table(&["item", "score"], rows).trim_fmt(), "item    score\na b   12.5000\n7      3.1e-5");
    }
}
