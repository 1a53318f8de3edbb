//! Files and folders that only their owner can read, and that a kill does not leave half written.

use std::fs::DirBuilder;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

use crate::{Error, Result};

/// Creates a folder if need be. Its missing parents get the usual permissions, and one that exists keeps its own.
pub(crate) fn create_dir(dir: &Path) -> Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let parents = dir.parent().map_or(Ok(()), std::fs::create_dir_all);
    parents.and_then(|()| builder.recursive(true).create(dir)).map_err(Error::writing(dir))
}

/// A file that appears at `path`, whole and on disk, when it is committed. On Linux it has no name until then, so a
/// kill leaves no copy of anybody's data that a deletion would miss.
pub(crate) fn create_file(path: &Path) -> Result<AtomicWriteFile> {
    let mut options = AtomicWriteFile::options();
    #[cfg(unix)]
    {
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        atomic_write_file::unix::OpenOptionsExt::preserve_mode(&mut options, false);
    }
    options.open(path).map_err(Error::writing(path))
}

/// Writes a whole file in that way.
pub(crate) fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = create_file(path)?;
    file.write_all(bytes).and_then(|()| file.commit()).map_err(Error::writing(path))
}

/// Gives a file that was written through a buffer its name.
pub(crate) fn commit(file: BufWriter<AtomicWriteFile>, path: &Path) -> Result<()> {
    file.into_inner()
        .map_err(|error| error.into_error())
        .and_then(AtomicWriteFile::commit)
        .map_err(Error::writing(path))
}

/// Makes the renames in a folder durable. Windows cannot open a folder, and needs no such step.
pub(crate) fn sync_dir(dir: &Path) -> io::Result<()> {
    if cfg!(unix) { std::fs::File::open(dir)?.sync_all() } else { Ok(()) }
}

/// Takes every right to a file or folder from the accounts that are neither its owner nor in its group.
pub(crate) fn close_to_others(path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let mode = path.metadata()?.permissions().mode();
        std::fs::set_permissions(path, PermissionsExt::from_mode(mode & !0o007))?;
    }
    Ok(())
}

/// Removes a file or a folder, if it is there.
pub(crate) fn remove(path: &Path) -> Result<()> {
    match if path.is_dir() { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) } {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::writing(path)(error)),
        _ => Ok(()),
    }
}
