//! `forage demo`.

use forage::{Engine, Settings};
use forage_lab::Shop;
use forage_server::Server;

use crate::serve::AccessArgs;
use crate::train;

const CUSTOMERS: usize = 3000;
/// It all stays in memory.
const KEPT_SLATES: u32 = 50_000;

pub fn run(access: AccessArgs, common: &crate::Common) -> anyhow::Result<()> {
    let server = Server::bind(access.config())?;
    let shop = Shop::generate(CUSTOMERS, common.seed);
    eprintln!("A made-up shop: {} items, {CUSTOMERS} customers, {} events.", shop.items.len(), shop.events.len());
    let settings = Settings { seed: common.seed, keep_slates: KEPT_SLATES, ..Settings::default() };
    let engine = Engine::in_memory(settings)?;
    engine.put_items(&shop.items)?;
    engine.put_friends(&shop.friends)?;
    engine.observe(&shop.events)?;
    train::describe(&train::with_progress(|progress| engine.train(progress))?);

    let address = server.address();
    eprintln!("\nSimulated visitors are arriving. Nothing is saved, and Ctrl-C stops it.\n");
    println!(
        "Be a visitor   http://{address}/shop\nDashboard      http://{address}/\nHTTP API       http://{address}/openapi.json"
    );
    Ok(server.run_demo(engine.into(), shop)?)
}
