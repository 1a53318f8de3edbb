//! How a delimited file is laid out: its delimiter, its header, and what comes above that.

use std::io::Read;

use encoding_rs::{Encoding, UTF_8};

use super::delimited::{Lines, Splitter, is_fence};
use super::row::{Format, MAX_ROW_BYTES, Row, Visit, commonest_width};
use super::source::Source;
use crate::read::error::Problem;
use crate::read::names::{rank, simplified};
use crate::read::options::{Delimiter, ReadOptions};
use crate::read::role::{Content, Role};

/// The rarer a delimiter is inside cells, the earlier it is tried.
const DELIMITERS: [Delimiter; 6] = [
    Delimiter::Byte(b'\t'),
    Delimiter::DoubleColon,
    Delimiter::Byte(b';'),
    Delimiter::Byte(b','),
    Delimiter::Byte(b'|'),
    Delimiter::Spaces,
];
const ROWS_TRIED: usize = 200;
/// How far down a header may be.
const HEADER_ROWS: usize = 30;

pub(crate) struct Layout {
    source: Source,
    encoding: &'static Encoding,
    delimiter: Delimiter,
    header: Option<Row>,
    first_line: u64,
    /// The Netflix Prize's layout, in which a line such as `123:` gives the item of the rows below it.
    has_item_headings: bool,
}

impl Layout {
    pub fn find(
        source: Source,
        encoding: &'static Encoding,
        content: Content,
        options: &ReadOptions,
    ) -> Result<Self, Problem> {
        let mut head = Vec::new();
        source.text(encoding)?.take(2 * MAX_ROW_BYTES as u64).read_to_end(&mut head)?;
        let head = String::from_utf8_lossy(&head);
        let mut trials = Vec::new();
        for &delimiter in options.delimiter.as_ref().map_or(DELIMITERS.as_slice(), std::slice::from_ref) {
            trials.push((delimiter, first_rows(&head, delimiter)?));
        }

        // `Product Handle,Order Date` has known words between its spaces too.
        let has_other_delimiter = |row: &Row| row.written().contains(['\t', ',', ';', '|']);
        let named = trials
            .iter()
            .filter(|_| !options.no_header)
            .filter_map(|(delimiter, rows)| Some((*delimiter, recognised_header(rows, content, options)?)))
            .find(|(delimiter, header)| {
                trials.len() == 1 || *delimiter != Delimiter::Spaces || !has_other_delimiter(header)
            });
        let (delimiter, first, is_header) = match named {
            Some((delimiter, header)) => (delimiter, header, true),
            None => {
                let best = trials.iter().map(|(_, rows)| regularity(rows)).fold(0.0, f64::max);
                let chosen = trials.iter().find(|(_, rows)| regularity(rows) >= 0.7 * best);
                let (delimiter, rows) = chosen.ok_or(Problem::Empty)?;
                let rows = &rows[start_of_table(rows)..];
                let first = rows.first().ok_or(Problem::Empty)?;
                (*delimiter, first, !options.no_header && looks_like_header(rows, content))
            }
        };
        let has_item_headings = content == Content::Events && head.lines().next().and_then(item_heading).is_some();
        let first_line = if has_item_headings { 1 } else { first.line };
        Ok(Self {
            source,
            encoding,
            delimiter,
            header: is_header.then(|| first.clone()),
            first_line,
            has_item_headings,
        })
    }
}

impl Format for Layout {
    fn describe(&self) -> String {
        let mut parts = vec![format!("separated by {}", self.delimiter)];
        parts.extend((self.encoding != UTF_8).then(|| self.encoding.name().to_owned()));
        parts.extend(self.has_item_headings.then(|| "grouped under item headings".to_owned()));
        parts.extend(self.header().is_none().then(|| "no header".to_owned()));
        parts.extend((self.first_line > 1).then(|| format!("from line {}", self.first_line)));
        parts.join(", ")
    }

    fn header(&self) -> Option<Vec<String>> {
        if self.has_item_headings {
            return Some(["user", "rating", "date", "item"].map(String::from).into());
        }
        // NumPy writes its header as a comment.
        let is_mark = |cell: &&str| self.delimiter == Delimiter::Spaces && *cell == "#";
        self.header.as_ref().map(|row| row.cells().skip_while(is_mark).map(String::from).collect())
    }

    fn scan(&self, visit: Visit) -> Result<(), Problem> {
        let mut lines = Lines::new(self.source.text(self.encoding)?);
        let header = self.header.as_ref().map(Row::written);
        let (mut row, mut splitter, mut item) = (Row::default(), Splitter::new(self.delimiter), String::new());
        while lines.next(&mut row, Some(&mut splitter))? {
            // Files that were joined end to end repeat their header.
            let is_header = header == Some(row.written().trim_start_matches('\u{feff}'));
            if row.line < self.first_line || is_header || is_blank(&row) {
                continue;
            }
            if self.has_item_headings {
                if let Some(heading) = item_heading(row.written()) {
                    heading.clone_into(&mut item);
                    continue;
                }
                row.push(&item);
            }
            if !visit(&row)? {
                break;
            }
        }
        Ok(())
    }

    fn favours_decimal_comma(&self) -> bool {
        self.delimiter == Delimiter::Byte(b';')
    }
}

fn is_blank(row: &Row) -> bool {
    row.fault.is_none() && row.cells().all(str::is_empty) || is_fence(row.written())
}

fn item_heading(line: &str) -> Option<&str> {
    line.trim_end().strip_suffix(':').filter(|item| item.parse::<u64>().is_ok())
}

fn first_rows(head: &str, delimiter: Delimiter) -> Result<Vec<Row>, Problem> {
    let (mut lines, mut splitter) = (Lines::new(head.as_bytes()), Splitter::new(delimiter));
    let (mut rows, mut row) = (Vec::new(), Row::default());
    while rows.len() < ROWS_TRIED && lines.next(&mut row, Some(&mut splitter))? {
        if !is_blank(&row) && item_heading(row.written()).is_none() {
            rows.push(row.clone());
        }
    }
    Ok(rows)
}

/// The row that names the most roles, if it names two.
fn recognised_header<'a>(rows: &'a [Row], content: Content, options: &ReadOptions) -> Option<&'a Row> {
    let roles_named = |row: &Row| {
        let names: Vec<_> = row.cells().take(1000).map(simplified).collect();
        let is_named = |role| {
            let chosen = options.chosen(content, role).into_iter().flatten();
            let mut chosen = chosen.filter(|name| name.starts_with(|c: char| !c.is_ascii_digit())).map(simplified);
            chosen.any(|name| names.contains(&name)) || names.iter().any(|name| rank(role, name).is_some())
        };
        content.roles().iter().filter(|&&role| is_named(role)).count().min(row.len())
    };
    // A title, or a sentence in a cell, can have such words too, but the rows below it do not have its shape.
    let heads_a_table = |index: usize| match &rows[index + 1..] {
        [] => index == 0 || rows[index].len() > 1,
        below => (2..=rows[index].len() + 1).contains(&commonest_width(below)),
    };
    let candidates = (0..rows.len().min(HEADER_ROWS)).filter(|&index| has_only_names(&rows[index], content));
    let scored = candidates.rev().map(|index| (roles_named(&rows[index]), index));
    let best = scored
        .filter(|&(roles, index)| roles >= 2 && heads_a_table(index) && !is_data(rows, index, content))
        .max_by_key(|&(roles, _)| roles);
    best.map(|(_, index)| &rows[index])
}

/// Whether a row is like those around it, as `u2,book,click` is, although its cells could be the names of columns.
fn is_data(rows: &[Row], index: usize, content: Content) -> bool {
    let row = &rows[index];
    let others: Vec<_> =
        rows.iter().filter(|other| other.len() == row.len() && other.written() != row.written()).collect();
    let cells = || row.cells().enumerate().filter(|(_, cell)| !cell.is_empty());
    let recurring = cells().filter(|&(column, cell)| others.iter().any(|other| other.cell(column) == cell)).count();
    let letters = |cell: &str| cell.replace(|c: char| c.is_ascii_digit(), "");
    let is_numbered_alike = |(column, cell): (usize, &str)| {
        let alike = || others.iter().filter(|other| letters(other.cell(column)) == letters(cell)).count();
        letters(cell) != cell && !names_a_role(cell, content.roles()) && alike() * 5 > others.len() * 4
    };
    let follows_rows = index > 0 && rows[index - 1].filled() == row.len();
    recurring + usize::from(follows_rows) >= 2 || content != Content::Items && cells().any(is_numbered_alike)
}

fn names_a_role(cell: &str, roles: &[Role]) -> bool {
    roles.iter().any(|&role| rank(role, &simplified(cell)).is_some())
}

/// The share of rows that have the commonest number of cells, if that is more than one.
fn regularity(rows: &[Row]) -> f64 {
    match commonest_width(rows) {
        0 | 1 => 0.0,
        width => rows.iter().filter(|row| row.len() == width).count() as f64 / rows.len() as f64,
    }
}

/// Skips titles, comments and notes, which are narrower than the table or have no digits where it has.
fn start_of_table(rows: &[Row]) -> usize {
    let width = commonest_width(rows);
    let is_note = |row: &Row| {
        let is_narrow = row.filled() < width.min(2) || row.len() != width && !row.cells().any(is_numeric);
        row.fault.is_none() && (is_narrow || ["# ", "%", "sep="].iter().any(|mark| row.written().starts_with(mark)))
    };
    rows.iter().position(|row| !is_note(row)).unwrap_or(0)
}

/// For a first row with at most one name that we know: it has no number, and differs from the rows below it.
fn looks_like_header(rows: &[Row], content: Content) -> bool {
    let [first, rest @ ..] = rows else { return false };
    let has_digit = |cell: &str| cell.contains(|c: char| c.is_ascii_digit());
    let stands_out = |(column, cell): (usize, &str)| {
        let nearly_all =
            |test: &dyn Fn(&str) -> bool| rest.iter().filter(|row| test(row.cell(column))).count() * 5 > rest.len() * 4;
        let is_known = names_a_role(cell, &content.roles()[..2]);
        !cell.is_empty() && nearly_all(&is_numeric)
            || !has_digit(cell) && (is_known || column == 0 && nearly_all(&has_digit))
    };
    has_only_names(first, content) && first.cells().enumerate().any(stands_out) && !is_data(rows, 0, content)
}

/// A catalogue's fields may be called `2024`, or `0`, `1` and so on, as pandas names a vector's.
fn has_only_names(row: &Row, content: Content) -> bool {
    let first = simplified(row.cell(0));
    let names_an_id = first == "sku" || first.ends_with("id") && rank(Role::Id, &first).is_some();
    !row.cells().any(is_numeric) || content == Content::Items && names_an_id
}

/// A number, a date or a time.
fn is_numeric(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit()) && cell.bytes().all(|byte| b"0123456789.,-+/: TZ".contains(&byte))
}
