//! The form in which the learned state and Spark's exports are stored: a version byte, the value as MessagePack with
//! named fields, and a checksum of both. A field that is added with a default needs no new version.

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use crate::api::{Error, Result};

const VERSION: u8 = 2;

pub(crate) fn seal(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = vec![VERSION];
    rmp_serde::encode::write_named(&mut bytes, value).expect("it is plain data");
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    bytes
}

/// What follows the version byte, if the checksum at the end holds.
pub(crate) fn verified(bytes: &[u8]) -> Option<&[u8]> {
    let (content, _) = bytes.split_last_chunk().filter(|(content, sum)| xxh3_64(content).to_le_bytes() == **sum)?;
    content.get(1..)
}

/// Reads what [`seal`] wrote, or hands the whole of a value in format 1 to `migrate`.
pub(crate) fn open<T: DeserializeOwned>(bytes: &[u8], migrate: impl FnOnce(&[u8]) -> Option<T>) -> Result<T> {
    match (bytes.first(), verified(bytes)) {
        (Some(1), _) => migrate(bytes).ok_or(Error::Damaged),
        (Some(&VERSION), Some(content)) => rmp_serde::from_slice(content).map_err(|_| Error::Damaged),
        // A later format may place its checksum elsewhere, and must not be taken for damage, which training replaces.
        (Some(&found), _) if found > VERSION => Err(Error::Newer { found: found.into(), supported: VERSION.into() }),
        _ => Err(Error::Damaged),
    }
}
