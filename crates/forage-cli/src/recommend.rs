//! `forage recommend`.

use std::collections::HashMap;

use anyhow::ensure;
use forage::{Engine, Recommendation, Recommended, Request, Settings, UserKey};
use serde::Serialize;

use crate::output::{Cell, Format, List};
use crate::place::PlaceArgs;

/// How many rows of all users' recommendations are in memory at a time.
const ROWS_A_PART: usize = 1 << 16;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("whom").args(["user", "session", "history", "all_users", "kind", "scenario"]).required(true).multiple(true))]
pub struct Args {
    #[command(flatten)]
    place: PlaceArgs,
    /// Recommend for every user
    #[arg(long, conflicts_with_all = ["user", "session", "history"])]
    all_users: bool,
    /// With --all-users, for anonymous sessions too
    #[arg(long, requires = "all_users")]
    with_sessions: bool,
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
    let Args { place, all_users, with_sessions, mut request, limits } = args;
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
    let (format, mut list) = (common.format, List::new(common.format));
    if all_users {
        let names = engine.recipients(with_sessions)?;
        let users_a_part = if format == Format::Table { usize::MAX } else { (ROWS_A_PART / n).max(1) };
        // With no users there is still a header.
        for names in names.chunks(users_a_part).chain(names.is_empty().then_some(&[][..])) {
            print(&mut list, &engine, names, &engine.recommend_many(names, &request)?, &request, format)?;
        }
    } else {
        let slate = engine.recommend(&request.clone().addressed_to(name.clone()))?;
        if slate.items.len() < n && request.scenario.is_none() {
            eprintln!("Only {} of the {} items can be recommended here.", slate.items.len(), engine.item_count());
        }
        print(&mut list, &engine, name.as_slice(), &[slate], &request, format)?;
    }
    Ok(list.finish()?)
}

fn identify(engine: &Engine, name: String) -> anyhow::Result<UserKey> {
    Ok(engine.identify(&name)?.unwrap_or_else(|| {
        eprintln!("The user {name:?} is not known, and is served as a newcomer.");
        UserKey::User(name)
    }))
}

#[derive(Serialize)]
struct Row<'a> {
    user: Option<&'a str>,
    rank: u64,
    #[serde(flatten)]
    item: &'a Recommended,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<&'a str>,
}

/// Prints a row for each recommended item. A lone slate may be for nobody.
fn print(
    list: &mut List,
    engine: &Engine,
    users: &[UserKey],
    slates: &[Recommendation],
    request: &Request,
    format: Format,
) -> anyhow::Result<()> {
    let mut titles: HashMap<&str, Option<String>> = HashMap::new();
    for Recommended { item, .. } in slates.iter().flat_map(|slate| &slate.items) {
        titles.entry(item).or_insert_with(|| Some(engine.item(item)?.fields.get("title")?.as_str()?.to_owned()));
    }
    let mut rows = Vec::new();
    for (at, slate) in slates.iter().enumerate() {
        let user = users.get(at).map(UserKey::text);
        rows.extend((1..).zip(&slate.items).map(|(rank, item)| Row {
            user,
            rank,
            item,
            title: titles[&*item.item].as_deref(),
        }));
    }

    // Programs get every column. People get those that say something.
    let is_shown = |has_content: bool| has_content || format != Format::Table;
    let part = |name| match name {
        "friends" => (name, is_shown(rows.iter().any(|row| row.item.friends != 0.0))),
        "boost" => (name, request.may_boost()),
        // Only a tracked slate has a random part.
        _ => (name, name != "random"),
    };
    let fields = request.fields.as_deref().unwrap_or_default();
    let text = |row: &Row, name: &String| {
        row.item.fields.as_ref().and_then(|all| forage::field_text(all, name)).unwrap_or_default()
    };
    let texts = Vec::from_iter(rows.iter().map(|row| Vec::from_iter(fields.iter().map(|name| text(row, name)))));
    let first = [("user", is_shown(users.len() > 1)), ("rank", true), ("item", true), ("score", true)];
    let title = ("title", is_shown(rows.iter().any(|row| row.title.is_some())));
    let columns: Vec<(&str, bool)> = first
        .into_iter()
        .chain(Recommended::PARTS.map(part))
        .chain([title])
        .chain(fields.iter().map(|name| (&**name, true)))
        .collect();
    let cells = rows.iter().zip(&texts).map(|(row, texts)| {
        let Recommended { item, score, .. } = row.item;
        let parts = [*score].into_iter().chain(row.item.parts()).map(|part| Cell::Number(part.into()));
        let cells = [Cell::Id(row.user.unwrap_or("")), Cell::Count(row.rank), Cell::Id(item)].into_iter().chain(parts);
        let cells = cells.chain([Cell::Text(row.title.unwrap_or(""))]).chain(texts.iter().map(|text| Cell::Text(text)));
        cells.zip(&columns).filter_map(|(cell, (_, is_shown))| is_shown.then_some(cell)).collect()
    });
    let names: Vec<&str> = columns.iter().filter_map(|&(name, is_shown)| is_shown.then_some(name)).collect();
    Ok(list.add(&rows, &names, cells)?)
}
