//! The lists of rows that imports skipped, and keeping deleted users out of them.
//!
//! A skipped row could not be parsed, so nobody knows which of its cells is the user. Every cell is taken for a name.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use forage_data::BadRow;

use crate::{Error, Owner, Result, directory, private, session_number};

const PREFIX: &str = "skipped-";
const SUFFIX: &str = ".txt";

/// The list for the `number`th file that the store in `dir` has imported.
pub(crate) fn path(dir: &Path, number: u64) -> PathBuf {
    dir.join(format!("{PREFIX}{number}{SUFFIX}"))
}

/// Whether a file of this name is such a list.
pub(crate) fn is_list(name: &str) -> bool {
    name.starts_with(PREFIX) && name.ends_with(SUFFIX)
}

/// One line, so that erasing a user removes all of their row.
pub(crate) fn line(BadRow { line, reason, text }: &BadRow) -> String {
    format!("line {line}: {reason}: {text}").replace(['\r', '\n'], " ")
}

/// Whose rows must not be listed.
#[derive(Default)]
pub(crate) struct Unlisted<'a> {
    /// The digests of users and sessions.
    pub digests: HashSet<i64>,
    /// The numbers of the sessions in which they acted, whose names are not kept.
    pub sessions: HashSet<u32>,
    /// A name that is known as text, and can be found even where it has a delimiter in it.
    pub name: Option<&'a str>,
}

impl Unlisted<'_> {
    pub fn is_in(&self, line: &str) -> bool {
        let row = line.split_once(": ").map_or(line, |(_, row)| row);
        let is_theirs = |cell: Cow<str>| {
            [Owner::User(&cell), Owner::Session(&cell)].iter().any(|owner| self.digests.contains(&owner.digest()))
                || self.sessions.contains(&session_number(Some(&cell)))
        };
        // CSV doubles the quotes in a cell.
        self.name.is_some_and(|name| has_word(row, name) || has_word(&row.replace("\"\"", "\""), name))
            || !self.digests.is_empty() && cells(row).any(is_theirs)
    }

    /// Drops their lines from every list in `dir`.
    pub fn erase_in(&self, dir: &Path) -> Result<()> {
        for path in directory::files(dir, is_list)? {
            let (mut kept, mut has_changed) = (BufWriter::new(private::create_file(&path)?), false);
            for line in BufReader::new(File::open(&path).map_err(Error::reading(&path))?).lines() {
                match line.map_err(Error::reading(&path))? {
                    line if self.is_in(&line) => has_changed = true,
                    line => writeln!(kept, "{line}").map_err(Error::writing(&path))?,
                }
            }
            if has_changed {
                private::commit(kept, &path)?;
            }
        }
        Ok(())
    }
}

fn has_word(row: &str, word: &str) -> bool {
    let is_apart = |neighbour: Option<char>| !neighbour.is_some_and(char::is_alphanumeric);
    (row.match_indices(word))
        .any(|(at, _)| is_apart(row[..at].chars().next_back()) && is_apart(row[at + word.len()..].chars().next()))
}

/// Whatever could be a cell, in any format: the pieces between delimiters, and JSON strings with their escapes undone.
fn cells(row: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let wide = row.split([',', ';', '\t', '|', '"']).flat_map(|piece| piece.split(": "));
    let narrow = row.split([',', ';', '\t', '|', '"', ' ', ':', '{', '}', '[', ']']);
    let string_at =
        |(at, _)| serde_json::Deserializer::from_str(&row[at..]).into_iter::<String>().next()?.ok().map(Cow::Owned);
    let opens_a_string = |&(at, _): &(usize, &str)| !row[..at].ends_with('\\');
    let pieces = wide.chain(narrow).map(str::trim).filter(|piece| !piece.is_empty()).map(Cow::Borrowed);
    pieces.chain(row.match_indices('"').filter(opens_a_string).filter_map(string_at))
}
