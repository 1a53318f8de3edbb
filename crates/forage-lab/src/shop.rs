//! A made-up shop, for the demo and for tests that need a log whose answer is known.

use forage::{Event, Friendship, Item, Millis};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

/// Each category's goods, in the order in which people tend to come to them.
const CATEGORIES: [(&str, [&str; 8]); 8] = [
    ("coffee", ["Beans", "Grinder", "Kettle", "Dripper", "Filters", "Scales", "Milk Jug", "Espresso Cups"]),
    ("camping", ["Tent", "Sleeping Bag", "Sleeping Mat", "Stove", "Cook Set", "Lantern", "Hammock", "Dry Bag"]),
    ("baking", ["Mixing Bowl", "Whisk", "Loaf Tin", "Rolling Pin", "Proving Basket", "Cooling Rack", "Apron", "Sieve"]),
    ("cycling", ["Helmet", "Bike Lights", "Bike Lock", "Pump", "Pannier", "Saddle", "Mudguards", "Multitool"]),
    ("garden", ["Trowel", "Seed Tray", "Watering Can", "Secateurs", "Planter", "Trellis", "Kneeler", "Bird Feeder"]),
    ("drawing", ["Sketchbook", "Pencils", "Eraser", "Ink Pens", "Watercolours", "Brushes", "Easel", "Portfolio"]),
    ("running", ["Trainers", "Socks", "Shorts", "Water Flask", "Head Torch", "Rain Jacket", "Watch", "Foam Roller"]),
    ("music", ["Guitar", "Tuner", "Strings", "Capo", "Strap", "Songbook", "Amplifier", "Microphone"]),
];
/// Each range with the level of its prices. A customer mostly keeps to one.
const RANGES: [(&str, u32); 5] = [("Everyday", 8), ("Compact", 14), ("Classic", 20), ("Studio", 35), ("Heritage", 60)];
const GOODS: usize = CATEGORIES[0].1.len();
/// The start of 2026.
const OPENING: Millis = 1_767_225_600_000;
const MINUTE: Millis = 60_000;
const DAY: Millis = 24 * 60 * MINUTE;

/// A catalogue of 320 goods, with its customers' events and friends.
#[derive(Clone, Debug)]
pub struct Shop {
    pub items: Vec<Item>,
    pub events: Vec<Event>,
    pub friends: Vec<Friendship>,
}

impl Shop {
    /// A shop whose customers are named `customer-0` and so on. Each has two hobbies, and friends who share the first.
    pub fn generate(customers: usize, seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (items, mut events, mut friends) = (catalogue(), Vec::new(), Vec::new());
        let mut clubs: [Vec<String>; CATEGORIES.len()] = Default::default();
        for user in (0..customers).map(|number| format!("customer-{number}")) {
            let hobbies = [(); 2].map(|()| rng.random_range(0..CATEGORIES.len()));
            let usual_range = rng.random_range(0..RANGES.len());
            let (mut progress, mut time) = ([0; CATEGORIES.len()], OPENING + rng.random_range(0..60 * DAY));
            for visit in 0..rng.random_range(2..6) {
                let category = hobbies[usize::from(rng.random_bool(0.3))];
                time += rng.random_range(DAY..7 * DAY);
                for _ in 0..rng.random_range(1..4) {
                    let good = progress[category] + usize::from(rng.random_bool(0.2));
                    if good >= GOODS {
                        break;
                    }
                    let range = if rng.random_bool(0.8) { usual_range } else { rng.random_range(0..RANGES.len()) };
                    (progress[category], time) = (good + 1, time + rng.random_range(MINUTE..5 * MINUTE));
                    events.push(Event {
                        user: Some(user.clone()),
                        session: Some(format!("{user}-{visit}")),
                        item: items[(category * GOODS + good) * RANGES.len() + range].id.clone(),
                        kind: if rng.random_bool(0.25) { "purchase" } else { "click" }.to_owned(),
                        time: Some(time),
                        ..Event::default()
                    });
                }
            }
            let befriend = |friend: &String| Friendship { user: user.clone(), friend: friend.clone(), weight: None };
            friends.extend(clubs[hobbies[0]].sample(&mut rng, 4).map(befriend));
            clubs[hobbies[0]].push(user);
        }
        Self { items, events, friends }
    }
}

fn catalogue() -> Vec<Item> {
    let goods = CATEGORIES.iter().flat_map(|(category, goods)| (1..).zip(goods).map(move |good| (category, good)));
    let item = |category, step: u32, good: &str, (range, level): (&str, u32)| {
        let title = format!("{range} {good}");
        let fields = [("title", json!(title)), ("category", json!(category)), ("price", json!(level * (1 + step % 3)))];
        let fields = fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        Item { id: title.to_lowercase().replace(' ', "-"), fields }
    };
    goods.flat_map(|(category, (step, good))| RANGES.map(|range| item(category, step, good, range))).collect()
}
