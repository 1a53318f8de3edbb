//! Lists the files of a folder or a zip archive.

use std::path::{Path, PathBuf};

use zip::ZipArchive;

use super::source::Source;
use crate::read::error::Problem;

/// The marks of table formats that keep deleted and rewritten rows in their folder, beside the current ones.
const VERSIONED: [(&str, &str); 3] =
    [("_delta_log", "a Delta Lake"), (".hoodie", "a Hudi"), ("metadata/version-hint.text", "an Iceberg")];
/// Files with these beginnings are about the data, and are not data.
const SIDE_FILES: [&str; 6] = ["_", ".", "readme", "licen", "manifest", "thumbs.db"];

/// A file in a folder or an archive, or a sheet in a workbook.
pub(crate) struct Entry {
    /// Its path within its container.
    pub name: PathBuf,
    pub source: Source,
}

/// The files that hold data, in the order of their numbers.
pub(crate) fn files(folder: &Source) -> Result<Vec<Entry>, Problem> {
    let (mut entries, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(within) = folders.pop() {
        let path = folder.path().join(&within);
        refuse_versioned(&path)?;
        for child in path.read_dir()? {
            let child = child?;
            let (name, lower) = (within.join(child.file_name()), child.file_name().to_string_lossy().to_lowercase());
            if lower.ends_with(".metadata.json") {
                return Err(Problem::VersionedTable("an Iceberg"));
            } else if SIDE_FILES.iter().any(|start| lower.starts_with(start)) && !is_partition(&name) {
                continue;
            } else if child.file_type()?.is_dir() {
                folders.push(name);
            } else if child.path().metadata().is_ok_and(|about| about.is_file() && about.len() > 0) {
                entries.push(Entry { source: folder.join(&name), name });
            }
        }
    }
    // A shorter name has a smaller number, so `part-9` comes before `part-10`.
    let key = |entry: &Entry| entry.name.iter().map(|step| (step.len(), step.to_owned())).collect::<Vec<_>>();
    entries.sort_by_cached_key(key);
    Ok(entries)
}

/// Refuses a file or a partition of a versioned table, which is as misleading as the whole.
pub(crate) fn refuse_versioned_part(path: &Path) -> Result<(), Problem> {
    // Standard input has no folder, and a missing file is reported when it is opened.
    let Ok(path) = path.canonicalize() else { return Ok(()) };
    let root = path.ancestors().skip(1).find(|folder| !is_partition(folder));
    root.map_or(Ok(()), refuse_versioned)
}

fn is_partition(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().contains('='))
}

fn refuse_versioned(folder: &Path) -> Result<(), Problem> {
    let found = VERSIONED.iter().find(|(mark, _)| folder.join(mark).exists());
    found.map_or(Ok(()), |(_, format)| Err(Problem::VersionedTable(format)))
}

/// A temporary folder with the archive's files, or `None` if the archive is a workbook.
pub(crate) fn unzip(source: &Source) -> Result<Option<Source>, Problem> {
    let unreadable = |error: zip::result::ZipError| Problem::Unreadable { format: "zip", cause: error.to_string() };
    let mut archive = ZipArchive::new(source.file()?).map_err(unreadable)?;
    if ["[Content_Types].xml", "content.xml"].iter().any(|name| archive.index_for_name(name).is_some()) {
        return Ok(None);
    }
    let folder = Source::temporary_folder()?;
    archive.extract(folder.path()).map_err(unreadable)?;
    Ok(Some(folder))
}
