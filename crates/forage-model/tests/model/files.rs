use forage_data::Item;
use forage_model::{Encoder, Error, Model, TrainOptions};
use serde_json::json;

use crate::{RING, blank_items, fit, logits, small, walk, walks};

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
    assert!(matches!(load(&newer), Err(Error::NewerFormat { found: 9, supported: 1, .. })));
}
