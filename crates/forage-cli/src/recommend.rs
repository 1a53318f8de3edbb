//! `forage recommend`.

use anyhow::{Context, ensure};
use clap::ValueEnum;
use forage::{Engine, Kind, Recommendation, Request, Settings, UserKey};
use rayon::prelude::*;

use crate::output::Format;
use crate::place::PlaceArgs;
use crate::slates::SlateList;

/// How many lines of all users' recommendations are in memory at a time.
const LINES_A_PART: usize = 1 << 16;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("whom").args(["user", "session", "history", "all_users", "kind", "scenario", "rows"]).required(true).multiple(true))]
pub struct Args {
    #[command(flatten)]
    place: PlaceArgs,
    /// Recommend for every user
    #[arg(long, conflicts_with_all = ["user", "session", "history"])]
    all_users: bool,
    /// With --all-users, for anonymous sessions too
    #[arg(long, requires = "all_users")]
    with_sessions: bool,
    /// Several rows with no item twice, each a stored scenario or a kind, such as again,for_you,trending
    #[arg(long, value_name = "A,B,C", value_delimiter = ',', conflicts_with_all = ["kind", "scenario"])]
    rows: Vec<String>,
    #[command(flatten)]
    request: Request,
    /// At most N items may share a value of FIELD; may be repeated
    #[arg(long = "limit-per", value_name = "FIELD=N", value_parser = limit)]
    limits: Vec<(String, usize)>,
}

fn limit(text: &str) -> Result<(String, usize), &'static str> {
    let parsed = text.rsplit_once('=').and_then(|(field, most)| Some((field.to_owned(), most.parse().ok()?)));
    parsed.ok_or("expected FIELD=N, such as category=2")
}

pub fn run(args: Args, common: &crate::Common) -> anyhow::Result<()> {
    let Args { place, all_users, with_sessions, rows, mut request, limits } = args;
    let store = place.location()?.open_existing()?;
    let engine = Engine::with_store(store, Settings { seed: common.seed, ..Settings::default() })?;
    if engine.status()?.is_model_damaged {
        eprintln!("The saved model is damaged or missing, so an earlier version is used. `forage train` replaces it.");
    }
    let (n, name) = (request.count(), request.user.take().map(|user| identify(&engine, user)).transpose()?);
    // A space after a comma is not part of an id, unless there is such an id.
    let tidy = |id: String| if engine.item(&id).is_some() { id } else { id.trim().to_owned() };
    let tidy = |ids: Vec<String>| ids.into_iter().map(tidy).filter(|id| !id.is_empty()).collect::<Vec<_>>();
    let [history, anchor, exclude] = [request.history, request.anchor, request.exclude].map(tidy);
    let (candidates, limit_per) = (request.candidates.map(tidy), limits.into_iter().collect());
    let unknown: Vec<&String> = history.iter().filter(|id| engine.item(id).is_none()).collect();
    if !unknown.is_empty() {
        ensure!(unknown.len() < history.len(), "none of the history's items is known: {unknown:?}");
        eprintln!("These items of the history are not known, and are passed over: {unknown:?}");
    }

    let request = Request { history, anchor, exclude, candidates, limit_per, track: false, ..request };
    if !engine.status()?.has_model {
        eprintln!("There is no model, as the log is too small or has not been trained on. These go by popularity.");
    }
    let page = page(&engine, &rows, &request)?;
    let page_for = |name: Option<&UserKey>| {
        engine.recommend_page(&Vec::from_iter(page.iter().map(|row| row.clone().addressed_to(name.cloned()))))
    };
    let mut list = SlateList::new(common.format, &engine, &rows, &page);
    if all_users {
        let names = engine.recipients(with_sessions)?;
        let is_one_part = common.format == Format::Table;
        let users_a_part = if is_one_part { usize::MAX } else { (LINES_A_PART / n / page.len()).max(1) };
        // With no users there is still a header.
        for names in names.chunks(users_a_part).chain(names.is_empty().then_some(&[][..])) {
            let slates: Vec<Recommendation> = if let [row] = &page[..] {
                engine.recommend_many(names, row)?
            } else {
                let pages: Vec<_> = names.par_iter().map(|name| page_for(Some(name))).collect::<Result<_, _>>()?;
                pages.into_iter().flatten().collect()
            };
            list.add(names, &slates)?;
        }
    } else {
        let slates = page_for(name.as_ref())?;
        if rows.is_empty() && request.scenario.is_none() && slates[0].items.len() < n {
            eprintln!("Only {} of the {} items can be recommended here.", slates[0].items.len(), engine.item_count());
        }
        list.add(name.as_slice(), &slates)?;
    }
    Ok(list.finish()?)
}

/// The request of each named row, or `request` alone if there are none.
fn page(engine: &Engine, rows: &[String], request: &Request) -> anyhow::Result<Vec<Request>> {
    if rows.is_empty() {
        return Ok(vec![request.clone()]);
    }
    let request = Request { explain: Some(request.tabulates_because()), ..request.clone() };
    let row = |name: &String| {
        let name = name.trim();
        if engine.scenario(name)?.is_some() {
            return Ok(Request { scenario: Some(name.to_owned()), ..request.clone() });
        }
        let kind = Kind::from_str(name, true).ok();
        let kind = kind.with_context(|| format!("the row {name:?} is neither a stored scenario nor a --kind"))?;
        Ok(Request { kind: Some(kind), ..request.clone() })
    };
    rows.iter().map(row).collect()
}

fn identify(engine: &Engine, name: String) -> anyhow::Result<UserKey> {
    Ok(engine.identify(&name)?.unwrap_or_else(|| {
        eprintln!("The user {name:?} is not known, and is served as a newcomer.");
        UserKey::User(name)
    }))
}
