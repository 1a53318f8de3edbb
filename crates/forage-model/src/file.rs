//! The model file: safetensors, with a format version and a checksum in its header.

use std::path::Path;
use std::sync::Arc;

use forage_data::ItemId;
use forage_math::Aligned;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use crate::counting::Fallback;
use crate::metadata::{Metadata, Vocabulary};
use crate::neighbours::{Neighbour, Neighbours};
use crate::network::Network;
use crate::options::MAX_WIDTH;
use crate::profile::Profile;
use crate::repeat::{RepeatBias, RepeatForm};
use crate::table::Table;
use crate::timeline::Timeline;
use crate::transitions::{TransitionWeights, Transitions};
use crate::{Encoder, Error, Model};

const VERSION: u32 = 2;
/// The one key in the header. With several, their order would vary, and equal models would differ as files.
const STAMP: &str = "forage";
/// Format 1 has only the first six, and the last three may be missing from format 2.
const TENSORS: [&str; 10] = [
    "description",
    "network",
    "item.vectors",
    "item.biases",
    "feature.vectors",
    "feature.biases",
    "item.profiles",
    "neighbour.ends",
    "neighbour.items",
    "neighbour.strengths",
];

#[derive(Serialize, Deserialize)]
struct Stamp {
    version: u32,
    /// CRC-32 of the tensors, in the order of [`TENSORS`].
    #[serde(default)]
    checksum: u32,
}

/// All that is not a number to learn, stored as JSON in the first tensor.
#[derive(Serialize, Deserialize)]
struct Description<V> {
    encoder: Encoder,
    width: usize,
    /// Whether it has the repeat bias of format 1.
    #[serde(rename = "recall")]
    repeat_table: bool,
    #[serde(default)]
    repeat_network: bool,
    #[serde(default)]
    timeline: Timeline,
    #[serde(default)]
    fallback: Fallback,
    new_visit_scale: Option<f32>,
    #[serde(default)]
    transitions: [TransitionWeights; 2],
    scatter_seed: Option<u64>,
    masks_seen: bool,
    vocabulary: V,
}

type Cause = Box<dyn std::error::Error + Send + Sync>;

impl Model {
    /// The content of the model's file.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.serialise().expect("each tensor has the shape that is given for it")
    }

    /// Reads the content of a model's file. An error names it as `path`.
    pub fn from_bytes(bytes: &[u8], path: &Path) -> Result<Self, Error> {
        let damaged = |cause: Cause| Error::Damaged { path: path.into(), reason: cause.to_string() };
        let stamp = read_stamp(bytes).map_err(damaged)?;
        if stamp.version > VERSION {
            return Err(Error::NewerFormat { path: path.into(), found: stamp.version, supported: VERSION });
        }
        Self::deserialise(bytes, &stamp).map_err(damaged)
    }

    fn serialise(&self) -> Result<Vec<u8>, Cause> {
        let (&Network { encoder, width, timeline, .. }, Metadata { vocabulary, features }) =
            (&*self.network, &*self.metadata);
        let Self { scatter_seed, masks_seen, fallback, .. } = *self;
        let new_visit_scale = Some(self.new_visit_scale);
        let repeat_table = matches!(self.network.repeat, RepeatBias::Format1(_));
        let repeat_network = matches!(self.network.repeat, RepeatBias::Network(_));
        let profiles: Vec<f32> = self.profiles.iter().flat_map(|profile| profile.to_numbers()).collect();
        let description = Description {
            encoder,
            width,
            repeat_table,
            repeat_network,
            timeline,
            fallback,
            new_visit_scale,
            transitions: self.transitions.weights,
            scatter_seed,
            masks_seen,
            vocabulary,
        };
        let description = serde_json::to_vec(&description)?;
        let floats = |values, shape| TensorView::new(Dtype::F32, shape, bytemuck::cast_slice::<f32, u8>(values));
        let Neighbours { all, ends } = &self.transitions.neighbours;
        let neighbours = Vec::from_iter(all.iter().map(|neighbour| neighbour.item.0));
        let strengths = Vec::from_iter(all.iter().flat_map(|neighbour| neighbour.strengths));
        let tensors = [
            TensorView::new(Dtype::U8, vec![description.len()], &description)?,
            floats(&self.weights, vec![self.weights.len()])?,
            floats(&self.items.vectors, vec![self.items.len(), width])?,
            floats(&self.items.biases, vec![self.items.len()])?,
            floats(&features.vectors, vec![features.len(), width])?,
            floats(&features.biases, vec![features.len()])?,
            floats(&profiles, vec![self.items.len(), Profile::NUMBERS])?,
            TensorView::new(Dtype::U32, vec![ends.len()], bytemuck::cast_slice(ends))?,
            TensorView::new(Dtype::U32, vec![all.len()], bytemuck::cast_slice(&neighbours))?,
            floats(&strengths, vec![all.len(), 2])?,
        ];
        let stamp = serde_json::to_string(&Stamp { version: VERSION, checksum: checksum(&tensors) })?;
        Ok(safetensors::serialize(TENSORS.into_iter().zip(tensors), Some([(STAMP.to_owned(), stamp)].into()))?)
    }

    fn deserialise(bytes: &[u8], stamp: &Stamp) -> Result<Self, Cause> {
        let file = SafeTensors::deserialize(bytes)?;
        let names = &TENSORS[..file.len().clamp(7 - usize::from(stamp.version == 1), TENSORS.len())];
        let tensors = names.iter().map(|name| file.tensor(name)).collect::<Result<Vec<_>, _>>()?;
        let found = checksum(&tensors);
        if found != stamp.checksum {
            return Err(format!("its checksum is {found:08x}, not {:08x}", stamp.checksum).into());
        }
        let Description {
            encoder,
            width,
            repeat_table,
            repeat_network,
            timeline,
            fallback,
            new_visit_scale,
            transitions,
            scatter_seed,
            masks_seen,
            vocabulary,
        } = serde_json::from_slice::<Description<Vocabulary>>(tensors[0].data())?;
        if !(1..=MAX_WIDTH).contains(&width) {
            return Err(format!("its width is {width}").into());
        }
        let floats = |at: usize, expected: usize| -> Result<Aligned, Cause> {
            let (bytes, needed) = (tensors[at].data(), expected * size_of::<f32>());
            if bytes.len() != needed {
                return Err(format!("{} has {} bytes, not {needed}", TENSORS[at], bytes.len()).into());
            }
            let mut values = Aligned::zeros(expected);
            bytemuck::cast_slice_mut(&mut values).copy_from_slice(bytes);
            Ok(values)
        };
        let table = |at: usize, rows: usize| -> Result<Table, Cause> {
            Ok(Table { width, vectors: floats(at, rows * width)?, biases: floats(at + 1, rows)?.to_vec() })
        };
        let repeat = match (repeat_table, repeat_network) {
            (true, _) => RepeatForm::Format1,
            (_, true) => RepeatForm::Network,
            _ => RepeatForm::None,
        };
        let network = Network::new(encoder, width, repeat, timeline);
        let items = table(2, tensors[3].data().len() / size_of::<f32>())?;
        let profiles = match stamp.version {
            1 => vec![Profile::NEW; items.len()],
            _ => floats(6, items.len() * Profile::NUMBERS)?
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(Profile::from_numbers)
                .collect(),
        };
        let neighbours = match &tensors[..] {
            [_, _, _, _, _, _, _, ends, ids, _] => {
                let (ends, ids) = (integers(ends), integers(ids));
                neighbours(ends, &ids, &floats(9, 2 * ids.len())?, items.len())?
            }
            _ => Neighbours::default(),
        };
        Ok(Self {
            transitions: Arc::new(Transitions { neighbours, weights: transitions }),
            weights: floats(1, network.layout.len())?,
            network: Arc::new(network),
            items,
            profiles,
            fallback,
            new_visit_scale: new_visit_scale.unwrap_or(1.0),
            metadata: Arc::new(Metadata { features: table(4, vocabulary.len())?, vocabulary }),
            scatter_seed,
            masks_seen,
        })
    }
}

fn integers(tensor: &TensorView) -> Vec<u32> {
    tensor.data().as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

fn neighbours(ends: Vec<u32>, ids: &[u32], strengths: &[f32], items: usize) -> Result<Neighbours, Cause> {
    let is_sound = ends.is_sorted() && ends.last().map_or(0, |&end| end as usize) == ids.len();
    if !is_sound || ids.iter().any(|&id| id as usize >= items) {
        return Err("its neighbours do not match its items".into());
    }
    let all =
        ids.iter().zip(strengths.as_chunks().0).map(|(&id, &strengths)| Neighbour { item: ItemId(id), strengths });
    Ok(Neighbours { all: all.collect(), ends })
}

fn read_stamp(bytes: &[u8]) -> Result<Stamp, Cause> {
    let (_, header) = SafeTensors::read_metadata(bytes)?;
    let stamp = header.metadata().as_ref().and_then(|entries| entries.get(STAMP)).ok_or("it is not a Forage model")?;
    Ok(serde_json::from_str(stamp)?)
}

fn checksum(tensors: &[TensorView]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    tensors.iter().for_each(|tensor| hasher.update(tensor.data()));
    hasher.finalize()
}
