use forage_data::{Item, ItemId, Sequences};
use forage_model::{Encoder, TrainOptions};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::index::sample;
use serde_json::{Value, json};

use crate::{clicks, fit, logits, small};

const GENRES: u32 = 3;
const WITH_EVENTS: u32 = 60;

fn item(fields: Value) -> Item {
    Item { fields: serde_json::from_value(fields).unwrap(), ..Item::default() }
}

/// Each user keeps to one genre. An item's genre is its number modulo [`GENRES`].
fn fans() -> Sequences {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut picks = || sample(&mut random, (WITH_EVENTS / GENRES) as usize, 8).into_iter();
    (0..180).map(|user| clicks(picks().map(|at| at as u32 * GENRES + user % GENRES))).collect()
}

#[test]
fn any_kind_of_field_places_an_item_without_events() {
    let describers: [fn(u32, u32) -> Value; 5] = [
        |genre, _| json!({"genre": format!("genre {genre}")}),
        |genre, at| json!({"tags": [format!("mood {}", at % 2), format!("tag {genre}")]}),
        |genre, at| json!({"price": 100 * genre + (at + 7) % 20}),
        |genre, at| json!({"title": format!("The {}, part {at}", ["Ghost", "Wedding", "Heist"][genre as usize])}),
        |genre, at| json!({"vector": (0..100).map(|dimension| u32::from(dimension % 5 == genre) * 9 + at % 2).collect::<Vec<_>>()}),
    ];
    for (encoder, describe) in
        Encoder::ALL.into_iter().flat_map(|encoder| describers.map(|describe| (encoder, describe)))
    {
        let items: Vec<Item> = (0..WITH_EVENTS + 2 * GENRES).map(|at| item(describe(at % GENRES, at))).collect();
        // One new item of each genre is in the catalogue when training, and one more comes afterwards.
        let (known, later) = items.split_at((WITH_EVENTS + GENRES) as usize);
        let mut model = fit(&fans(), known, &TrainOptions { epochs: Some(10), ..small(encoder) });
        model.add_items(later);

        for genre in 0..GENRES {
            // A history of new items says as much about a user as one of old items.
            for first in [genre, WITH_EVENTS + genre] {
                let logits = logits(&model, &clicks([first, first + GENRES]));
                let others = (0..).zip(&logits).filter(|(at, _)| at % GENRES != genre).map(|(_, &logit)| logit);
                let best_other = others.fold(f32::MIN, f32::max);
                for new in [WITH_EVENTS + genre, WITH_EVENTS + GENRES + genre] {
                    assert!(logits[new as usize] > best_other, "{encoder} {:?}: {logits:?}", items[0].fields);
                }
            }
        }
    }
}

#[test]
fn odd_fields_give_finite_vectors() {
    let odd = json!({
        "huge": 1e300, "zeros": [0, 0], "large": [3e38, 3e38], "empty": [], "none": null, "title": "",
        "nested": {"a": 1}, "mixed": [1, "a", null, [2]], "text": "word ".repeat(10_000),
    });
    let items = vec![item(odd); WITH_EVENTS as usize + 1];
    let mut model = fit(&fans(), &items, &TrainOptions { epochs: Some(2), ..small(Encoder::Gru) });
    model.add_items(&[item(json!({"huge": "text now", "large": 3, "unheard of": true})), Item::default()]);
    assert!(logits(&model, &clicks([WITH_EVENTS + 1])).iter().all(|logit| logit.is_finite()));
}

#[test]
fn fields_that_come_after_an_item_place_it_once() {
    let describe = |at: u32| item(json!({"genre": format!("genre {}", at % GENRES)}));
    let items: Vec<Item> = (0..WITH_EVENTS).map(describe).collect();
    let mut early = fit(&fans(), &items, &TrainOptions { epochs: Some(2), ..small(Encoder::Gru) });
    let mut late = early.clone();
    early.add_items(&[describe(1)]);
    late.add_items(&[Item::default()]);
    assert_ne!(late.item_vectors(), early.item_vectors());
    assert_eq!([(); 2].map(|()| late.describe_item(ItemId(WITH_EVENTS), &describe(1).fields)), [true, false]);
    assert_eq!(late.item_vectors(), early.item_vectors());
}
