use forage_data::{Item, ItemId, KindId, Step};
use forage_model::{Encoder, Error, Model, Moment, TrainOptions};
use serde_json::json;

use crate::{RING, assert_close, blank_items, fit, logits, served, small, walk, walks};

fn load(bytes: &[u8]) -> Result<Model, Error> {
    Model::from_bytes(bytes, "model.safetensors".as_ref())
}

#[test]
fn a_loaded_model_is_the_one_saved() {
    let item = |at: u32| serde_json::from_value(json!({"item": "", "side": at < 20, "price": f64::from(at) / 7.0}));
    let items: Vec<Item> = (0..RING).map(|at| item(at).unwrap()).collect();
    for encoder in Encoder::ALL {
        let options = TrainOptions { epochs: Some(2), ..small(encoder) };
        for mut model in [fit(&walks(), &items, &options), Model::untrained(&[], &options)] {
            let mut loaded = load(&model.to_bytes()).unwrap();
            model.add_items(&items);
            loaded.add_items(&items);
            assert_eq!((loaded.encoder(), logits(&loaded, &walk(3, 9))), (encoder, logits(&model, &walk(3, 9))));
        }
    }
}

#[test]
fn damaged_and_newer_files_are_told_apart() {
    let whole = Model::untrained(&blank_items(RING), &small(Encoder::Gru)).to_bytes();
    for at in (0..whole.len()).step_by(97) {
        let mut flipped = whole.clone();
        flipped[at] ^= 0x80;
        for damaged in [&flipped, &whole[..at]] {
            assert!(matches!(load(damaged), Err(Error::Damaged { .. })), "byte {at}");
        }
    }
    let key = br#"version\":"#;
    let mut newer = whole.clone();
    newer[whole.windows(key.len()).position(|bytes| bytes == key).unwrap() + key.len()] = b'9';
    assert!(matches!(load(&newer), Err(Error::NewerFormat { found: 9, supported: 2, .. })));
}

#[test]
fn a_model_of_format_1_gives_the_logits_that_its_release_gave() {
    let step = |at: u32| Step {
        item: ItemId(at * at % 24),
        session: 1 + at / 5,
        time: i64::from(1 + at / 2) * 1_000_000,
        weight: f32::from(at % 7 != 6),
        kind: KindId(at as u16 % 3),
    };
    let expected: [Vec<f32>; 3] = serde_json::from_str(include_str!("../fixtures/format1-logits.json")).unwrap();
    let old = load(include_bytes!("../fixtures/format1.safetensors")).unwrap();
    for model in [load(&old.to_bytes()).unwrap(), old] {
        for (length, expected) in [0, 9, 300].into_iter().zip(&expected) {
            assert_close(&served(&model, &Vec::from_iter((0..length).map(step)), Moment::default()), expected);
        }
    }
}
