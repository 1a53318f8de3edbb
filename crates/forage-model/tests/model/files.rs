use std::fs;

use forage_data::Item;
use forage_model::{Encoder, Error, Model, TrainOptions};
use serde_json::json;

use crate::{RING, blank_items, fit, logits, small, walk, walks};

#[test]
fn a_loaded_model_is_the_one_saved() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("model.safetensors");
    let item = |at: u32| serde_json::from_value(json!({"item": "", "side": at < 20, "price": f64::from(at) / 7.0}));
    let items: Vec<Item> = (0..RING).map(|at| item(at).unwrap()).collect();
    for encoder in Encoder::ALL {
        let options = TrainOptions { epochs: Some(2), ..small(encoder) };
        for mut model in [fit(&walks(), &items, &options), Model::untrained(&[], &options)] {
            model.save(&path).unwrap();
            let mut loaded = Model::load(&path).unwrap();
            model.add_items(&items);
            loaded.add_items(&items);
            assert_eq!((loaded.encoder(), logits(&loaded, &walk(3, 9))), (encoder, logits(&model, &walk(3, 9))));
        }
    }
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
}

#[test]
fn damaged_newer_and_missing_files_are_told_apart() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("model.safetensors");
    assert!(matches!(Model::load(&path), Err(Error::Io { .. })));
    Model::untrained(&blank_items(RING), &small(Encoder::Gru)).save(&path).unwrap();
    let whole = fs::read(&path).unwrap();
    let load = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        Model::load(&path)
    };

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
