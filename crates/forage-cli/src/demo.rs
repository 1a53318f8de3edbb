//! `forage demo`.

use forage::{Engine, Request, Settings};
use forage_lab::Shop;

use crate::{recommend, train};

const CUSTOMERS: usize = 3000;

pub fn run(common: &crate::Common) -> anyhow::Result<()> {
    let shop = Shop::generate(CUSTOMERS, common.seed);
    eprintln!("A made-up shop: {} items, {CUSTOMERS} customers, {} events.", shop.items.len(), shop.events.len());
    let engine = Engine::in_memory(Settings { seed: common.seed, ..Settings::default() })?;
    engine.put_items(&shop.items)?;
    engine.put_friends(&shop.friends)?;
    engine.observe(&shop.events)?;
    train::describe(&train::with_progress(|progress| engine.train(progress))?);

    let history = ["classic-tent", "classic-sleeping-bag"].map(String::from).to_vec();
    eprintln!("\nFor a visitor who has looked at {}:\n", history.join(" and "));
    let requests = [Request { history, ..Request::default() }];
    recommend::print(&engine, &requests, &engine.recommend_many(&requests)?, common.format)
}
