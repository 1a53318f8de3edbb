//! Excel and OpenDocument workbooks. Each sheet becomes a temporary CSV file, so that titles above the header and the
//! like are handled as they are in text.

use std::fmt::{Display, Write as _};
use std::io::{BufWriter, Cursor, Write};

use calamine::{Data, Range, Reader, SheetType, SheetVisible};

use super::container::Entry;
use super::source::Source;
use crate::read::error::Problem;
use crate::rules::id::write_float;

/// The visible sheets that have any cells.
pub(crate) fn sheets(source: &Source) -> Result<Vec<Entry>, Problem> {
    fn unreadable(cause: impl Display) -> Problem {
        Problem::Unreadable { format: "workbook", cause: cause.to_string() }
    }
    let bytes = std::fs::read(source.path())?;
    let mut workbook = calamine::open_workbook_auto_from_rs(Cursor::new(bytes.as_slice())).map_err(unreadable)?;
    let mut sheets = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible {
            let cells = workbook.worksheet_range(&sheet.name).map_err(unreadable)?;
            if !cells.is_empty() {
                let source = Source::temporary(|file| write_csv(&cells, BufWriter::new(file)))?;
                sheets.push(Entry { name: sheet.name.into(), source });
            }
        }
    }
    Ok(sheets)
}

fn write_csv(cells: &Range<Data>, mut out: impl Write) -> std::io::Result<()> {
    // Blank lines stand for the rows above the table, so that a line's number is its row's.
    write!(out, "{}", "\n".repeat(cells.start().map_or(0, |(row, _)| row as usize)))?;
    let mut text = String::new();
    for row in cells.rows() {
        for (column, cell) in row.iter().enumerate() {
            text.clear();
            write_cell(cell, &mut text).map_err(std::io::Error::other)?;
            let quoted = text.contains([',', '"', '\n', '\r']).then(|| format!("\"{}\"", text.replace('"', "\"\"")));
            write!(out, "{}{}", if column > 0 { "," } else { "" }, quoted.as_ref().unwrap_or(&text))?;
        }
        writeln!(out)?;
    }
    out.flush()
}

fn write_cell(cell: &Data, text: &mut String) -> std::fmt::Result {
    match cell {
        Data::Error(_) => Ok(()),
        Data::Float(number) => {
            write_float(*number, text);
            Ok(())
        }
        Data::DateTime(time) => {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            let (date, clock) = (format!("{year}-{month:02}-{day:02}"), format!("{hour:02}:{minute:02}:{second:02}"));
            let clock = if milli == 0 { clock } else { format!("{clock}.{milli:03}") };
            match time.as_f64() {
                ..1.0 => write!(text, "{clock}"),
                days if time.is_duration() => write!(text, "{}", (days * 86_400.0).round()),
                days if days.fract() == 0.0 => write!(text, "{date}"),
                _ => write!(text, "{date}T{clock}"),
            }
        }
        other => write!(text, "{other}"),
    }
}
