//! Lists of fixed-size records in blobs: a version byte, then each record's fields in little-endian order.

use forage_data::{ItemId, KindId, LoggedCandidate, Outcome, Slot, Step};
use serde::Deserialize;

use crate::db::{Cell, Row};
use crate::{Error, Result};

const PLAIN: u8 = 1;
/// Each record of such a blob is followed by its extension. Few lists need that, so the rest do not pay for it.
const EXTENDED: u8 = 2;

pub(crate) trait Packed: Sized {
    const SIZE: usize;
    /// The size of the extension, for a record that can have one.
    const EXTENSION: usize = 0;
    /// For an error message.
    const WHAT: &str;

    fn pack(&self, out: &mut Vec<u8>);

    fn needs_extension(&self) -> bool {
        false
    }

    fn pack_extension(&self, _out: &mut Vec<u8>) {}

    /// `bytes` holds [`Self::SIZE`], and then the extension if the blob has those.
    fn unpack(bytes: &[u8]) -> Self;
}

pub(crate) fn pack<T: Packed>(records: &[T]) -> Vec<u8> {
    let mut blob = Vec::with_capacity(1 + records.len() * T::SIZE);
    let is_extended = records.iter().any(T::needs_extension);
    blob.push(if is_extended { EXTENDED } else { PLAIN });
    for record in records {
        record.pack(&mut blob);
        if is_extended {
            record.pack_extension(&mut blob);
        }
    }
    blob
}

/// The records in a row's blob.
pub(crate) fn unpack<'a, T: Packed>(
    row: &Row<'a>,
    column: usize,
) -> Result<impl ExactSizeIterator<Item = T> + use<'a, T>> {
    let (records, size) = match row.0[column] {
        Cell::Blob([PLAIN, records @ ..]) => (records, T::SIZE),
        Cell::Blob([EXTENDED, records @ ..]) if T::EXTENSION > 0 => (records, T::SIZE + T::EXTENSION),
        _ => return Err(Error::Damaged(T::WHAT)),
    };
    (records.len() % size == 0).then(|| records.chunks_exact(size).map(T::unpack)).ok_or(Error::Damaged(T::WHAT))
}

/// The values that this process has written one after another with `postcard`.
pub(crate) fn decode_all<'a, T: Deserialize<'a>>(mut bytes: &'a [u8]) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || {
        let (value, rest) = (!bytes.is_empty()).then(|| postcard::take_from_bytes(bytes).expect("we wrote them"))?;
        bytes = rest;
        Some(value)
    })
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    bytes[offset..offset + N].try_into().expect("the slice has N bytes")
}

fn pack_optional(number: Option<f32>) -> [u8; 4] {
    number.unwrap_or(f32::NAN).to_le_bytes()
}

fn unpack_optional(bytes: [u8; 4]) -> Option<f32> {
    Some(f32::from_le_bytes(bytes)).filter(|number| !number.is_nan())
}

/// All that is kept of an event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Record {
    pub step: Step,
    pub value: Option<f32>,
    pub amount: Option<f64>,
}

impl Packed for Record {
    const SIZE: usize = 23;
    const EXTENSION: usize = 8;
    const WHAT: &str = "events";

    fn pack(&self, out: &mut Vec<u8>) {
        out.extend(self.step.item.0.to_le_bytes());
        out.extend(self.step.session.to_le_bytes());
        out.extend(self.step.time.to_le_bytes());
        out.extend(pack_optional(self.value));
        out.extend(self.step.kind.0.to_le_bytes());
        out.push(self.step.is_like().into());
    }

    fn needs_extension(&self) -> bool {
        self.amount.is_some()
    }

    fn pack_extension(&self, out: &mut Vec<u8>) {
        out.extend(self.amount.unwrap_or(f64::NAN).to_le_bytes());
    }

    fn unpack(bytes: &[u8]) -> Self {
        let step = Step {
            item: ItemId(u32::from_le_bytes(field(bytes, 0))),
            session: u32::from_le_bytes(field(bytes, 4)),
            time: i64::from_le_bytes(field(bytes, 8)),
            kind: KindId(u16::from_le_bytes(field(bytes, 20))),
            weight: bytes[22].into(),
        };
        let amount = bytes[Self::SIZE..].try_into().ok().map(f64::from_le_bytes).filter(|amount| !amount.is_nan());
        Self { step, value: unpack_optional(field(bytes, 16)), amount }
    }
}

impl Packed for Slot {
    const SIZE: usize = 36;
    const WHAT: &str = "a slate";

    fn pack(&self, out: &mut Vec<u8>) {
        out.extend(self.item.0.to_le_bytes());
        out.extend(self.position.to_le_bytes());
        out.extend(pack_optional(self.propensity));
        self.features.iter().for_each(|feature| out.extend(feature.to_le_bytes()));
        out.push(match self.outcome {
            Outcome::Pending => 0,
            Outcome::Displayed => 1,
            Outcome::Skipped => 2,
            Outcome::Clicked => 3,
        });
        out.extend(self.position_bias.to_le_bytes());
        let flags = [self.explored, self.confirmed, self.external, self.first_visit];
        out.push((0..).zip(flags).map(|(bit, flag)| u8::from(flag) << bit).sum());
    }

    fn unpack(bytes: &[u8]) -> Self {
        let [explored, confirmed, external, first_visit] = std::array::from_fn(|bit| bytes[35] >> bit & 1 == 1);
        Self {
            item: ItemId(u32::from_le_bytes(field(bytes, 0))),
            position: u16::from_le_bytes(field(bytes, 4)),
            propensity: unpack_optional(field(bytes, 6)),
            features: std::array::from_fn(|index| f32::from_le_bytes(field(bytes, 10 + 4 * index))),
            outcome: match bytes[30] {
                1 => Outcome::Displayed,
                2 => Outcome::Skipped,
                3 => Outcome::Clicked,
                _ => Outcome::Pending,
            },
            position_bias: f32::from_le_bytes(field(bytes, 31)),
            explored,
            confirmed,
            external,
            first_visit,
        }
    }
}

impl Packed for LoggedCandidate {
    const SIZE: usize = 16;
    const WHAT: &str = "a slate's candidates";

    fn pack(&self, out: &mut Vec<u8>) {
        out.extend(self.item.0.to_le_bytes());
        [self.logit, self.user_sd, self.ucb_bonus].iter().for_each(|value| out.extend(value.to_le_bytes()));
    }

    fn unpack(bytes: &[u8]) -> Self {
        let [logit, user_sd, ucb_bonus] = std::array::from_fn(|index| f32::from_le_bytes(field(bytes, 4 + 4 * index)));
        Self { item: ItemId(u32::from_le_bytes(field(bytes, 0))), logit, user_sd, ucb_bonus }
    }
}
