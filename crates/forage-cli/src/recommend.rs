//! `forage recommend`.

use std::collections::HashMap;
use std::num::NonZeroUsize;

use anyhow::ensure;
use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use forage::{Boost, DEFAULT_EXPLORE, Engine, Name, Policy, Recommendation, Recommended, Request, Settings};
use serde::Serialize;
use serde_json::Value;

use crate::output::{Cell, Format, List};
use crate::place::PlaceArgs;

/// How many rows of all users' recommendations are in memory at a time.
const ROWS_A_PART: usize = 1 << 16;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("whom").required(true).multiple(true))]
pub struct Args {
    #[command(flatten)]
    place: PlaceArgs,
    /// Recommend for this user; an unknown one is served as a newcomer
    #[arg(long, value_name = "ID", group = "whom")]
    user: Option<String>,
    /// Recommend what follows these items, oldest first
    #[arg(long, value_name = "A,B,C", value_delimiter = ',', group = "whom")]
    history: Vec<String>,
    /// Recommend for every user
    #[arg(long, group = "whom", conflicts_with_all = ["user", "history"])]
    all_users: bool,
    /// How many items each gets
    #[arg(short, default_value = "10")]
    n: NonZeroUsize,
    /// The largest share of expected clicks to spend on learning, from 0 (pure relevance) to 1
    #[arg(long, value_name = "X", default_value_t = DEFAULT_EXPLORE, allow_negative_numbers = true)]
    explore: f32,
    /// The rule for choosing
    #[arg(long, default_value = "default", value_parser = policies())]
    policy: Policy,
    /// Whether items that the user has seen may come again [default: as training decided]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    repeats: Option<bool>,
    /// Rank only these items
    #[arg(long, value_name = "A,B,C", value_delimiter = ',')]
    candidates: Option<Vec<String>>,
    /// Leave these items out
    #[arg(long, value_name = "A,B,C", value_delimiter = ',')]
    exclude: Vec<String>,
    /// Only items that meet this condition, such as "price < 20 AND tags = 'sale'"
    #[arg(long, value_name = "SQL", allow_hyphen_values = true)]
    filter: Option<String>,
    /// The values of placeholders such as :most, as in '{"most": 20}'
    #[arg(long, value_name = "JSON", value_parser = |json: &str| json.parse::<Value>())]
    filter_values: Option<Value>,
    /// Multiply the odds of the items that meet a condition, as in "2:brand = 'acme'"; may be repeated
    #[arg(long, value_name = "FACTOR:SQL", value_parser = boost)]
    boost: Vec<Boost>,
    /// At most N items may share a value of FIELD; may be repeated
    #[arg(long, value_name = "FIELD=N", value_parser = limit)]
    limit_per: Vec<(String, usize)>,
}

fn boost(text: &str) -> Result<Boost, &'static str> {
    let parsed =
        text.split_once(':').and_then(|(factor, sql)| Some(Boost { factor: factor.parse().ok()?, filter: sql.into() }));
    parsed.ok_or("expected FACTOR:SQL, such as \"2:price < 10\"")
}

fn limit(text: &str) -> Result<(String, usize), &'static str> {
    let parsed = text.rsplit_once('=').and_then(|(field, most)| Some((field.to_owned(), most.parse().ok()?)));
    parsed.ok_or("expected FIELD=N, such as category=2")
}

pub fn policies() -> impl TypedValueParser<Value = Policy> {
    PossibleValuesParser::new(Policy::NAMES).try_map(|name| name.parse::<Policy>())
}

pub fn run(args: Args, common: &crate::Common) -> anyhow::Result<()> {
    let Args { place, user, history, all_users, n, explore, policy, repeats, candidates, exclude, .. } = args;
    let store = place.location()?.open_existing()?;
    let engine = Engine::with_store(store, Settings { policy, explore, seed: common.seed, ..Settings::default() })?;
    let name = user.map(|user| identify(&engine, user)).transpose()?;
    // A space after a comma is not part of an id, unless there is such an id.
    let tidy = |id: String| if engine.item(&id).is_some() { id } else { id.trim().to_owned() };
    let tidy = |ids: Vec<String>| ids.into_iter().map(tidy).filter(|id| !id.is_empty()).collect::<Vec<_>>();
    let (history, exclude, candidates) = (tidy(history), tidy(exclude), candidates.map(tidy));
    let unknown: Vec<&String> = history.iter().filter(|id| engine.item(id).is_none()).collect();
    if !unknown.is_empty() {
        ensure!(unknown.len() < history.len(), "none of the history's items is known: {unknown:?}");
        eprintln!("These items of the history are not known, and are passed over: {unknown:?}");
    }

    let request = Request {
        history,
        n: n.get(),
        repeats,
        candidates,
        exclude,
        filter: args.filter,
        filter_values: args.filter_values.unwrap_or_default(),
        boost: args.boost,
        limit_per: args.limit_per.into_iter().collect(),
        track: false,
        ..Request::default()
    };
    if !engine.status()?.has_model {
        eprintln!("There is no model, as the log is too small or has not been trained on. These go by popularity.");
    }
    let (format, mut list) = (common.format, List::new(common.format));
    if all_users {
        let names = engine.users()?;
        let users_a_part = if format == Format::Table { usize::MAX } else { (ROWS_A_PART / n).max(1) };
        // With no users there is still a header.
        for names in names.chunks(users_a_part).chain(names.is_empty().then_some(&[][..])) {
            print(&mut list, &engine, names, &engine.recommend_many(names, &request)?, format)?;
        }
    } else {
        let slate = engine.recommend(&request.addressed_to(name.clone()))?;
        if slate.items.len() < n.get() {
            eprintln!("Only {} of the {} items can be recommended here.", slate.items.len(), engine.item_count());
        }
        print(&mut list, &engine, name.as_slice(), &[slate], format)?;
    }
    Ok(list.finish()?)
}

fn identify(engine: &Engine, name: String) -> anyhow::Result<Name> {
    Ok(engine.identify(&name)?.unwrap_or_else(|| {
        eprintln!("The user {name:?} is not known, and is served as a newcomer.");
        Name::User(name)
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
    users: &[Name],
    slates: &[Recommendation],
    format: Format,
) -> anyhow::Result<()> {
    let mut titles: HashMap<&str, Option<String>> = HashMap::new();
    for Recommended { item, .. } in slates.iter().flat_map(|slate| &slate.items) {
        titles.entry(item).or_insert_with(|| Some(engine.item(item)?.fields.get("title")?.as_str()?.to_owned()));
    }
    let mut rows = Vec::new();
    for (at, slate) in slates.iter().enumerate() {
        let user = users.get(at).map(Name::text);
        rows.extend((1..).zip(&slate.items).map(|(rank, item)| Row {
            user,
            rank,
            item,
            title: titles[&*item.item].as_deref(),
        }));
    }

    // Programs get every column. People get those that say something.
    let is_shown = |has_content: bool| has_content || format != Format::Table;
    let columns = [
        ("user", is_shown(users.len() > 1)),
        ("rank", true),
        ("item", true),
        ("score", true),
        ("relevance", true),
        ("diversity", true),
        ("uncertainty", true),
        ("friends", is_shown(rows.iter().any(|row| row.item.friends != 0.0))),
        ("title", is_shown(rows.iter().any(|row| row.title.is_some()))),
    ];
    let cells = rows.iter().map(|row| {
        let Recommended { item, score, relevance, diversity, uncertainty, friends, .. } = row.item;
        let parts = [score, relevance, diversity, uncertainty, friends].map(|&part| Cell::Number(part.into()));
        let cells = [Cell::Id(row.user.unwrap_or("")), Cell::Count(row.rank), Cell::Id(item)].into_iter().chain(parts);
        let cells = cells.chain([Cell::Text(row.title.unwrap_or(""))]);
        cells.zip(columns).filter_map(|(cell, (_, is_shown))| is_shown.then_some(cell)).collect()
    });
    let names: Vec<&str> = columns.into_iter().filter_map(|(name, is_shown)| is_shown.then_some(name)).collect();
    Ok(list.add(&rows, &names, cells)?)
}
