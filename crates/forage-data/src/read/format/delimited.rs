//! Splits text into rows and cells.
//!
//! The `csv` crate cannot split on `::` or on runs of spaces, has no limit on a row's length, and lets one stray quote
//! swallow the rows after it. Here a quote is special only if it opens a cell and its partner closes that cell.

use std::io::{self, Read};
use std::ops::Range;

use memchr::{memchr, memchr2, memchr2_iter};

use super::row::{MAX_ROW_BYTES, Row};
use crate::read::options::Delimiter;

/// Valid UTF-8 text, read so that the next row is always whole in the buffer unless it is too long.
pub(crate) struct Lines<R> {
    text: R,
    buffer: Vec<u8>,
    start: usize,
    is_drained: bool,
    line: u64,
}

impl<R: Read> Lines<R> {
    pub fn new(text: R) -> Self {
        Self { text, buffer: Vec::new(), start: 0, is_drained: false, line: 1 }
    }

    /// The unread text, up to a little more than the longest row.
    fn window(&mut self) -> io::Result<&[u8]> {
        const WINDOW_BYTES: usize = MAX_ROW_BYTES + 2;
        if !self.is_drained && self.buffer.len() - self.start < WINDOW_BYTES {
            self.buffer.drain(..self.start);
            self.start = 0;
            let wanted = 2 * WINDOW_BYTES;
            self.is_drained = self.text.by_ref().take(wanted as u64).read_to_end(&mut self.buffer)? < wanted;
        }
        Ok(&self.buffer[self.start..self.buffer.len().min(self.start + WINDOW_BYTES)])
    }

    /// Moves past `length` bytes and the line break after them.
    fn advance(&mut self, length: usize) {
        self.start += length;
        self.start += line_break(&self.buffer[self.start..]);
        self.line += 1;
    }

    /// Reads the next row, whole or split by `splitter`. False at the end of the text.
    pub fn next(&mut self, row: &mut Row, splitter: Option<&mut Splitter>) -> io::Result<bool> {
        let line = self.line;
        let window = self.window()?;
        if window.is_empty() {
            return Ok(false);
        }
        let first_line = line_end(window, 0);
        if first_line > MAX_ROW_BYTES {
            row.start(line, &String::from_utf8_lossy(&window[..100]));
            row.set_too_long();
            return self.skip_line().map(|()| true);
        }
        let length = match splitter {
            Some(splitter) => splitter.split(window, first_line, line, row)?,
            None => {
                row.start(line, as_text(&window[..first_line])?);
                first_line
            }
        };
        let mut at = first_line;
        let mut more_lines = 0;
        while at < length {
            at = line_end(window, at + line_break(&window[at..]));
            more_lines += 1;
        }
        self.line += more_lines;
        self.advance(length);
        Ok(true)
    }

    fn skip_line(&mut self) -> io::Result<()> {
        loop {
            let length = line_end(self.window()?, 0);
            if length <= MAX_ROW_BYTES {
                self.advance(length);
                return Ok(());
            }
            self.start += MAX_ROW_BYTES;
        }
    }
}

/// A line of a code fence, which comes along when a table is copied from a page.
pub(crate) fn is_fence(line: &str) -> bool {
    line.starts_with("```")
}

fn as_text(bytes: &[u8]) -> io::Result<&str> {
    str::from_utf8(bytes).map_err(io::Error::other)
}

fn line_end(text: &[u8], from: usize) -> usize {
    memchr2(b'\n', b'\r', &text[from..]).map_or(text.len(), |length| from + length)
}

/// The length of the line break that `text` starts with.
fn line_break(text: &[u8]) -> usize {
    if text.starts_with(b"\r\n") { 2 } else { text.len().min(1) }
}

pub(crate) struct Splitter {
    delimiter: Delimiter,
    /// Whether a cell has shown that this file writes `\"` for a quote.
    has_backslashes: bool,
    cells: Vec<(Range<usize>, Escapes)>,
}

/// How quotes are written inside a quoted cell.
#[derive(Clone, Copy, PartialEq)]
enum Escapes {
    None,
    /// `""`, as RFC 4180 has it.
    Doubled,
    /// `\"`, as Spark and MySQL write by default.
    Backslash,
}

impl Splitter {
    pub fn new(delimiter: Delimiter) -> Self {
        Self { delimiter, has_backslashes: false, cells: Vec::new() }
    }

    /// Splits the row at the start of `text`, whose first line stops at `end`, and returns its length.
    fn split(&mut self, text: &[u8], mut end: usize, line: u64, row: &mut Row) -> io::Result<usize> {
        if let Delimiter::Byte(delimiter) = self.delimiter
            && split_unquoted(text, end, delimiter, line, row)?
        {
            return Ok(end);
        }
        self.cells.clear();
        let mut at = 0;
        loop {
            at = skip_spaces(text, at);
            if let Some((close, escapes)) = self.quoted_cell(text, at, end) {
                self.has_backslashes |= escapes == Escapes::Backslash;
                self.cells.push((at + 1..close, escapes));
                if close > end {
                    end = line_end(text, close);
                }
                at = self.next_delimiter(&text[..end], close);
            } else {
                let stop = self.next_delimiter(&text[..end], at);
                self.cells.push((at..stop, Escapes::None));
                at = stop;
            }
            if at == end || self.delimiter == Delimiter::Spaces && skip_spaces(text, at) == end {
                break;
            }
            at += if self.delimiter == Delimiter::DoubleColon { 2 } else { 1 };
        }

        let written = as_text(&text[..end])?;
        row.start(line, written);
        for (place, escapes) in self.cells.drain(..) {
            match escapes {
                Escapes::None => row.push_part(place),
                Escapes::Doubled => row.push(&written[place].replace("\"\"", "\"")),
                Escapes::Backslash => row.push(&written[place].replace("\\\"", "\"").replace("\\\\", "\\")),
            }
        }
        Ok(end)
    }

    #[inline]
    fn next_delimiter(&self, line: &[u8], from: usize) -> usize {
        let rest = &line[from..];
        let length = match self.delimiter {
            Delimiter::Byte(delimiter) => rest.iter().position(|&byte| byte == delimiter),
            Delimiter::Spaces => rest.iter().position(|&byte| byte == b' '),
            Delimiter::DoubleColon => rest.windows(2).position(|pair| pair == b"::"),
        };
        from + length.unwrap_or(rest.len())
    }

    /// Where the cell at `open` closes and how it escapes quotes, if it is a well-formed quoted cell.
    #[inline]
    fn quoted_cell(&self, text: &[u8], open: usize, end: usize) -> Option<(usize, Escapes)> {
        if text.get(open) != Some(&b'"') {
            return None;
        }
        let first = open + 1 + memchr(b'"', &text[open + 1..])?;
        let closing = |escapes| Some((self.closing_quote(text, open, end, escapes)?, escapes));
        match (text[first - 1], text.get(first + 1)) {
            (b'\\', _) if self.has_backslashes => closing(Escapes::Backslash).or_else(|| closing(Escapes::Doubled)),
            (b'\\', _) => closing(Escapes::Doubled).or_else(|| closing(Escapes::Backslash)),
            (_, Some(b'"')) => closing(Escapes::Doubled),
            _ => self.ends_cell(text, first, end).then_some((first, Escapes::None)),
        }
    }

    fn closing_quote(&self, text: &[u8], open: usize, end: usize, escapes: Escapes) -> Option<usize> {
        let mut close = open + 1;
        loop {
            let (length, is_escape) = if escapes == Escapes::Backslash {
                let length = memchr2(b'"', b'\\', text.get(close..)?)?;
                (length, text[close + length] == b'\\')
            } else {
                let length = memchr(b'"', &text[close..])?;
                (length, text.get(close + length + 1) == Some(&b'"'))
            };
            close += length;
            if !is_escape {
                return self.ends_cell(text, close, end).then_some(close);
            }
            close += 2;
        }
    }

    /// Whether the quote at `close` is the last thing in a cell of a row whose line so far stops at `end`.
    #[inline]
    fn ends_cell(&self, text: &[u8], close: usize, end: usize) -> bool {
        let last_end = if close < end { end } else { line_end(text, close) };
        let stop = self.next_delimiter(&text[..last_end], close);
        let ends_cell = text[close + 1..stop].iter().all(|&byte| byte == b' ');
        let fits = last_end <= MAX_ROW_BYTES && (close < end || !self.starts_with_rows(text));
        ends_cell && fits
    }

    /// Three lines with as many cells as each other are rows, and not the lines of one cell. Prose has commas, so
    /// this holds only for tabs and `::`, whose writers are also the ones that leave quotes unescaped.
    fn starts_with_rows(&self, text: &[u8]) -> bool {
        if !matches!(self.delimiter, Delimiter::Byte(b'\t') | Delimiter::DoubleColon) {
            return false;
        }
        let delimiters = |line: &[u8]| {
            let next = |&at: &usize| (at < line.len()).then(|| self.next_delimiter(line, at + 1));
            std::iter::successors(Some(0), next).count().saturating_sub(2)
        };
        let lines = text.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.is_empty());
        let counts: Vec<_> = lines.take(3).map(delimiters).collect();
        counts[0] > 0 && counts.iter().all(|&count| count == counts[0])
    }
}

/// The common case, at half the cost. False, with `row` half filled, if the line has a quote.
#[inline]
fn split_unquoted(text: &[u8], end: usize, delimiter: u8, line: u64, row: &mut Row) -> io::Result<bool> {
    row.start(line, as_text(&text[..end])?);
    let mut start = 0;
    // The search is vectorised only while a whole register of text remains, so it is let run past the line.
    for stop in memchr2_iter(delimiter, b'"', &text[..text.len().min(end + 32)]).take_while(|&stop| stop < end) {
        if text[stop] == b'"' {
            return Ok(false);
        }
        row.push_part(start..stop);
        start = stop + 1;
    }
    row.push_part(start..end);
    Ok(true)
}

#[inline]
fn skip_spaces(text: &[u8], from: usize) -> usize {
    from + text[from..].iter().take_while(|&&byte| byte == b' ').count()
}
