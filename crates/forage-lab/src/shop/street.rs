//! Simulated visitors of the made-up shop, who are shown slates by two engines while new goods arrive.

use forage::{Engine, Event, Friendship, Item, Request, Result};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{CATEGORIES, Customer, GOODS, RANGES, Shop, item};

/// Ranges that arrive while the shop is open, a category at a time.
const LATER_RANGES: [&str; 8] = ["Alpine", "Harbour", "Meadow", "Nordic", "Atelier", "Canyon", "Juniper", "Solstice"];
const VISITS_BETWEEN_ARRIVALS: usize = 500;
const SLATE: usize = 6;
/// The chance that a visitor has never been before.
const NEWCOMERS: f64 = 0.25;
/// The share of those who have friends here. The others start by browsing the shelves, as the demo's reader does. If all
/// had friends, an engine would rightly learn to go by friends alone, and would have little to offer the reader.
const BEFRIENDED: f64 = 0.25;
/// One good in so many is a hit, old or new alike. Only showing it can tell.
const HITS: u32 = 10;
/// The clicks of this many visits make one point of a curve at first. Points merge when there are too many.
const FIRST_STRIDE: usize = 400;
const MOST_POINTS: usize = 40;

/// What one engine earned over a run of visits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Takings {
    /// How many recommended items were clicked.
    pub clicks: u32,
    /// How many of those were new arrivals.
    pub clicks_on_new: u32,
}

/// Each engine's takings, for each run of `stride` visits. The last run may be unfinished.
#[derive(Clone, Debug, Default)]
pub struct Race {
    /// How many visits there have been.
    pub visits: usize,
    /// How many visits each entry of `runs` covers.
    pub stride: usize,
    /// What each of the two engines earned, run by run.
    pub runs: Vec<[Takings; 2]>,
    /// How many items have arrived meanwhile.
    pub new_items: usize,
}

/// What only the visitors know about an item.
struct Truth {
    category: usize,
    range: usize,
    appeal: f64,
    price: Option<f64>,
    is_new: bool,
}

/// Sends each visitor to both engines, with the same luck.
pub struct Street {
    random: Xoshiro256PlusPlus,
    customers: Vec<Customer>,
    truths: foldhash::HashMap<String, Truth>,
    race: Race,
}

impl Street {
    /// Simulated visitors for a shop.
    pub fn new(shop: &Shop, seed: u64) -> Self {
        let (random, race) =
            (Xoshiro256PlusPlus::seed_from_u64(!seed), Race { stride: FIRST_STRIDE, ..Race::default() });
        let mut street = Self { random, customers: shop.customers.clone(), truths: Default::default(), race };
        for (at, item) in shop.items.iter().enumerate() {
            street.stock(item, at / RANGES.len() / GOODS, at % RANGES.len(), false);
        }
        street
    }

    /// How the two engines have done so far.
    pub fn race(&self) -> &Race {
        &self.race
    }

    fn stock(&mut self, item: &Item, category: usize, range: usize, is_new: bool) {
        let appeal = if self.random.random_ratio(1, HITS) { 0.9 } else { self.random.random_range(0.1..0.35) };
        let price = item.fields.get("price").and_then(|price| price.as_f64());
        self.truths.insert(item.id.clone(), Truth { category, range, appeal, price, is_new });
    }

    /// One visit, to each of the engines.
    pub fn visit(&mut self, engines: [&Engine; 2]) -> Result<()> {
        if self.race.visits % VISITS_BETWEEN_ARRIVALS == VISITS_BETWEEN_ARRIVALS / 2 {
            self.deliver(engines)?;
        }
        let at = self.random.random_range(0..self.customers.len());
        if self.random.random_bool(NEWCOMERS) {
            self.customers[at] = self.welcome(engines)?;
        }
        self.start_run();
        let (customer, luck) = (&self.customers[at], [(); SLATE].map(|()| self.random.random::<f64>()));
        for (engine, takings) in engines.into_iter().zip(self.race.runs.last_mut().into_iter().flatten()) {
            let user = Some(customer.name.clone());
            let slate = engine.recommend(&Request { user: user.clone(), n: SLATE, ..Request::default() })?;
            let Some(id) = slate.id else { continue };
            let (mut clicked, mut bought) = (Vec::new(), Vec::new());
            for ((position, shown), luck) in (0..).zip(slate.items).zip(luck) {
                // Anybody may add items of their own over HTTP, which these visitors ignore.
                let Some(truth) = self.truths.get(&shown.item) else { continue };
                let chance = customer.liking(truth) * 0.9_f64.powi(position);
                if luck < chance / 5.0 {
                    let (item, kind, recommendation) = (shown.item.clone(), "purchase".to_owned(), Some(id.0));
                    bought.push(Event {
                        user: user.clone(),
                        item,
                        kind,
                        recommendation,
                        amount: truth.price,
                        ..Event::default()
                    });
                }
                if luck < chance {
                    takings.clicks += 1;
                    takings.clicks_on_new += u32::from(truth.is_new);
                    clicked.push(shown.item);
                }
            }
            engine.feedback(id, &clicked)?;
            if !bought.is_empty() {
                engine.observe(&bought)?;
            }
        }
        self.race.visits += 1;
        Ok(())
    }

    /// A newcomer, of whom the engines know only their friends or their first clicks.
    fn welcome(&mut self, engines: [&Engine; 2]) -> Result<Customer> {
        let newcomer = Customer::new(format!("visitor-{}", self.race.visits), &mut self.random);
        let (user, hobby) = (&newcomer.name, newcomer.hobbies[0]);
        if self.random.random_bool(BEFRIENDED) {
            let club: Vec<_> = self.customers.iter().filter(|other| other.hobbies[0] == hobby).collect();
            let befriend =
                |other: &&Customer| Friendship { user: user.clone(), friend: other.name.clone(), weight: None };
            let friends: Vec<_> = club.sample(&mut self.random, 4).map(befriend).collect();
            engines.iter().try_for_each(|engine| engine.put_friends(&friends))?;
        } else {
            let click = |good| Event {
                user: Some(user.clone()),
                item: item(hobby, good, RANGES[newcomer.range]).id,
                kind: "click".to_owned(),
                ..Event::default()
            };
            let clicks: Vec<_> = (0..self.random.random_range(1..4)).map(click).collect();
            engines.iter().try_for_each(|engine| engine.observe(&clicks).map(drop))?;
        }
        Ok(newcomer)
    }

    fn start_run(&mut self) {
        let Race { visits, stride, runs, .. } = &mut self.race;
        if *visits == *stride * MOST_POINTS {
            let sum = |a: Takings, b: Takings| Takings {
                clicks: a.clicks + b.clicks,
                clicks_on_new: a.clicks_on_new + b.clicks_on_new,
            };
            *runs = runs.as_chunks().0.iter().map(|[a, b]| [sum(a[0], b[0]), sum(a[1], b[1])]).collect();
            *stride *= 2;
        }
        runs.resize(*visits / *stride + 1, Default::default());
    }

    /// One category of the next range arrives, if there is one left.
    fn deliver(&mut self, engines: [&Engine; 2]) -> Result<()> {
        let delivery = self.race.new_items / GOODS;
        let Some(name) = LATER_RANGES.get(delivery / CATEGORIES.len()) else { return Ok(()) };
        let (category, range) = (delivery % CATEGORIES.len(), self.random.random_range(0..RANGES.len()));
        let items: Vec<_> = (0..GOODS).map(|good| item(category, good, (name, RANGES[range].1))).collect();
        items.iter().for_each(|item| self.stock(item, category, range, true));
        self.race.new_items += GOODS;
        engines.iter().try_for_each(|engine| engine.put_items(&items))
    }
}

impl Customer {
    /// The chance of a click at the top of a slate.
    fn liking(&self, item: &Truth) -> f64 {
        let interest = self.hobbies.iter().position(|&hobby| hobby == item.category).map_or(0.04, |at| [1.0, 0.5][at]);
        item.appeal * interest * if item.range == self.range { 1.0 } else { 0.6 }
    }
}

#[cfg(test)]
mod tests {
    use forage::Settings;

    use super::*;

    #[test]
    fn a_reader_without_friends_is_still_followed_after_thousands_of_visits() {
        let shop = Shop::generate(1000, 0);
        let [engine, rival] = [(); 2].map(|()| Engine::in_memory(Settings::default()).unwrap());
        [&engine, &rival].iter().for_each(|engine| engine.put_items(&shop.items).unwrap());
        engine.put_friends(&shop.friends).unwrap();
        engine.observe(&shop.events).unwrap();
        engine.train(&mut forage::silently).unwrap();
        let mut street = Street::new(&shop, 0);
        (0..3000).for_each(|_| street.visit([&engine, &rival]).unwrap());

        let followed = |hobby| {
            let history = (0..3).map(|good| item(hobby, good, RANGES[2]).id).collect();
            let slate = engine.recommend(&Request { history, n: SLATE, ..Request::default() }).unwrap();
            slate.items.iter().filter(|shown| street.truths[&shown.item].category == hobby).count()
        };
        let counts = Vec::from_iter((0..CATEGORIES.len()).map(followed));
        assert!(counts.iter().all(|count| 2 * count >= SLATE), "{counts:?}");
    }
}
