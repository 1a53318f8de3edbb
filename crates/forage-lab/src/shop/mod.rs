//! A made-up shop, for the demo and for tests that need a log whose answer is known.

mod street;

use forage::{Event, Friendship, Item, Millis};
use forage_data::{DAY, MINUTE};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;
pub use street::{Race, Street, Takings};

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

/// A catalogue of 320 goods, with its customers' events and friends.
#[derive(Clone, Debug)]
pub struct Shop {
    /// Its catalogue.
    pub items: Vec<Item>,
    /// What its customers did before it had a recommender.
    pub events: Vec<Event>,
    /// Who follows whom.
    pub friends: Vec<Friendship>,
    customers: Vec<Customer>,
}

#[derive(Clone, Debug)]
struct Customer {
    name: String,
    /// Two categories, of which the first matters more.
    hobbies: [usize; 2],
    range: usize,
}

impl Customer {
    fn new(name: String, rng: &mut Xoshiro256PlusPlus) -> Self {
        let hobbies = [(); 2].map(|()| rng.random_range(0..CATEGORIES.len()));
        Self { name, hobbies, range: rng.random_range(0..RANGES.len()) }
    }
}

impl Shop {
    /// A shop whose customers are named `customer-0` and so on. Each has two hobbies, and friends who share the first.
    pub fn generate(count: usize, seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (items, mut events, mut friends) = (catalogue(), Vec::new(), Vec::new());
        let mut clubs: [Vec<String>; CATEGORIES.len()] = Default::default();
        let mut customers = Vec::new();
        for number in 0..count {
            let customer = customers.push_mut(Customer::new(format!("customer-{number}"), &mut rng));
            let Customer { name: user, hobbies, range: usual_range } = customer.clone();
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
                    let (item, is_bought) =
                        (&items[(category * GOODS + good) * RANGES.len() + range], rng.random_bool(0.25));
                    events.push(Event {
                        user: Some(user.clone()),
                        session: Some(format!("{user}-{visit}")),
                        item: item.id.clone(),
                        amount: item.fields.get("price").and_then(|price| price.as_f64()).filter(|_| is_bought),
                        kind: if is_bought { "purchase" } else { "click" }.to_owned(),
                        time: Some(time),
                        ..Event::default()
                    });
                }
            }
            let befriend = |friend: &String| Friendship { user: user.clone(), friend: friend.clone(), weight: None };
            friends.extend(clubs[hobbies[0]].sample(&mut rng, 4).map(befriend));
            clubs[hobbies[0]].push(user);
        }
        Self { items, events, friends, customers }
    }

    /// The names of its categories.
    pub fn categories() -> impl Iterator<Item = &'static str> {
        CATEGORIES.iter().map(|(name, _)| *name)
    }

    /// Edges from `user` to a few customers who care for nothing but this category.
    pub fn friends_who_love(&self, category: &str, user: &str) -> Vec<Friendship> {
        let loves = |customer: &&Customer| customer.hobbies.iter().all(|&hobby| CATEGORIES[hobby].0 == category);
        let edge = |friend: &Customer| Friendship { user: user.to_owned(), friend: friend.name.clone(), weight: None };
        self.customers.iter().filter(loves).take(5).map(edge).collect()
    }
}

fn catalogue() -> Vec<Item> {
    let goods = (0..CATEGORIES.len()).flat_map(|category| (0..GOODS).map(move |good| (category, good)));
    goods.flat_map(|(category, good)| RANGES.map(|range| item(category, good, range))).collect()
}

fn item(category: usize, good: usize, (range, level): (&str, u32)) -> Item {
    let (category, goods) = CATEGORIES[category];
    let (title, price) = (format!("{range} {}", goods[good]), level * (1 + (good as u32 + 1) % 3));
    let fields = [("title", json!(title)), ("category", json!(category)), ("price", json!(price))];
    let fields = fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    Item { id: title.to_lowercase().replace(' ', "-"), fields }
}
