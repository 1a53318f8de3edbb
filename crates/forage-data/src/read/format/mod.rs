//! From bytes to rows of text cells. A file's format comes from its content, and never from its name.

pub(crate) mod ahead;
pub(crate) mod arrow;
pub(crate) mod columnar;
mod container;
mod delimited;
pub(crate) mod json;
mod json_stream;
mod layout;
mod parts;
pub(crate) mod row;
pub(crate) mod source;
mod workbook;

use std::path::Path;
use std::sync::Arc;

use super::error::Problem;
use super::options::{Delimiter, ReadOptions};
use super::role::Content;
use columnar::{Columnar, Kind};
use container::Entry;
use json::Json;
use layout::Layout;
use parts::{Part, Parts};
use row::Format;
use source::Source;

/// Formats that would otherwise be taken for text: where their mark is, the mark, and what to call them.
const FOREIGN: [(usize, &[u8], &str); 15] = [
    (257, b"ustar", "a tar archive"),
    (0, b"\xfd7zXZ", "compressed with xz"),
    (4, b"1AY&SY", "compressed with bzip2"),
    (0, b"7z\xbc\xaf", "a 7-Zip archive"),
    (0, b"Rar!\x1a", "a RAR archive"),
    (0, b"Obj\x01", "an Avro file"),
    (0, b"SQLite format 3\0", "an SQLite database"),
    (0, b"\x93NUMPY", "a NumPy array"),
    (0, b"FEA1", "a Feather file of version 1"),
    (0, b"%PDF-", "a PDF"),
    (0, b"<?xml", "XML"),
    (0, b"<!DOCTYPE", "a web page"),
    (0, b"<html", "a web page"),
    (0, b"%%MatrixMarket", "a Matrix Market file"),
    (0, b"version https://git-lfs", "a Git LFS pointer in place of the data"),
];

/// Opens a file, a folder of parts, or something within an archive or a workbook, such as `shop.xlsx/Orders`.
pub(crate) fn open(path: &Path, content: Content, options: &ReadOptions) -> Result<Arc<dyn Format>, Problem> {
    container::refuse_versioned_part(path)?;
    let opener = Opener { content, options };
    match path.ancestors().skip(1).find(|outer| outer.is_file()) {
        Some(outer) => opener.open(Source::open(outer)?, path.strip_prefix(outer).unwrap_or(path), 0),
        None => opener.open(Source::open(path)?, Path::new(""), 0),
    }
}

struct Opener<'a> {
    content: Content,
    options: &'a ReadOptions,
}

impl Opener<'_> {
    /// `depth` counts the containers around the source. A folder of archives of workbooks is as deep as they go.
    fn open(&self, source: Source, inner: &Path, depth: usize) -> Result<Arc<dyn Format>, Problem> {
        let file = |entry: Source| self.open(entry, Path::new(""), depth + 1);
        let sheet = |sheet: Source| -> Result<Arc<dyn Format>, Problem> {
            let options = ReadOptions { delimiter: Some(Delimiter::Byte(b',')), ..self.options.clone() };
            Ok(Arc::new(Layout::find(sheet, encoding_rs::UTF_8, self.content, &options)?))
        };
        if source.path().is_dir() {
            return self.parts(container::files(&source)?, inner, &file);
        }
        let head = source.head()?;
        let columnar = match head.as_slice() {
            [] => return Err(Problem::Empty),
            [b'P', b'K', 3, 4, ..] if depth > 2 => return Err(Problem::Unsupported("an archive within archives")),
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                let source = source.uncompressed()?;
                return match head.starts_with(b"PK").then(|| container::unzip(&source)).transpose()?.flatten() {
                    Some(folder) => self.parts(container::files(&folder)?, inner, &file),
                    None => self.parts(workbook::sheets(&source)?, inner, &sheet),
                };
            }
            _ if inner != "" => return Err(std::io::Error::from(std::io::ErrorKind::NotADirectory).into()),
            [b'P', b'A', b'R', b'1', 0..0x20, ..] => Kind::Parquet,
            [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] => Kind::ArrowFile,
            [0xff, 0xff, 0xff, 0xff, ..] => Kind::ArrowStream,
            _ => return self.text(source, &head),
        };
        Ok(Arc::new(Columnar::open(source, columnar)?))
    }

    fn text(&self, source: Source, head: &[u8]) -> Result<Arc<dyn Format>, Problem> {
        if let Some((.., name)) =
            FOREIGN.iter().find(|(at, mark, _)| head.get(*at..).is_some_and(|rest| rest.starts_with(mark)))
        {
            return Err(Problem::Unsupported(name));
        }
        let encoding = self.options.encoding.map_or_else(|| source.encoding(), |named| Ok(named.0))?;
        let controls = head.iter().filter(|byte| matches!(byte, 1..9 | 14..27)).count();
        if encoding.is_ascii_compatible() && self.options.delimiter.is_none() && controls * 30 > head.len() {
            return Err(Problem::Unsupported("a binary file"));
        }
        Ok(match Json::shape(&source, encoding)? {
            Some(shape) => Arc::new(Json::open(source, encoding, shape, self.content)?),
            None => Arc::new(Layout::find(source, encoding, self.content, self.options)?),
        })
    }

    /// The entries at or under `inner`, as one table.
    fn parts(
        &self,
        entries: Vec<Entry>,
        inner: &Path,
        open: &dyn Fn(Source) -> Result<Arc<dyn Format>, Problem>,
    ) -> Result<Arc<dyn Format>, Problem> {
        if !entries.is_empty() && !entries.iter().any(|entry| entry.name.starts_with(inner)) {
            return Err(Problem::NoSuchPart(entries.iter().map(|entry| entry.name.display().to_string()).collect()));
        }
        let mut parts = Vec::new();
        for Entry { name, source } in entries.into_iter().filter(|entry| entry.name.starts_with(inner)) {
            match open(source) {
                Ok(format) => parts.push(Part { name, format }),
                Err(Problem::Empty) => {}
                Err(problem) => return Err(problem.within(&name)),
            }
        }
        Ok(Arc::new(Parts::join(parts, self.content)?))
    }
}
