//! The pieces that pages are built from.

use forage::{Counts, Engine, Item, ItemReport, Millis, Recommendation, Recommended, UserKey};
use forage_lab::chart::Chart;
use maud::{Markup, html};

/// What each of [`Recommended::PARTS`] means. The parts' own names are those of their colours' classes.
const MEANINGS: [&str; Recommended::PARTS.len()] = [
    "chance of a click",
    "would teach about the user",
    "would teach about the item",
    "friends like it",
    "random swap",
    "boost",
];
/// How many rows a page of a list has.
pub(super) const LISTED: usize = 20;

/// With commas between the thousands.
pub(super) fn count(number: impl ToString) -> String {
    let digits = number.to_string();
    let (sign, digits) = digits.split_at(usize::from(digits.starts_with('-')));
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{sign}{}", groups.join(","))
}

/// A number with its noun, which takes an `s` in the plural.
pub(super) fn counted(number: impl ToString, noun: &str) -> String {
    let number = count(number);
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// In the shop's own currency, which Forage does not know.
pub(super) fn money(amount: f64) -> String {
    format!("{amount:.2}")
        .split_once('.')
        .map_or("–".to_owned(), |(whole, cents)| format!("{}.{cents}", count(whole)))
}

pub(super) fn placement(name: &str) -> &str {
    if name.is_empty() { "(none)" } else { name }
}

pub(super) fn percent(share: f64) -> String {
    match 100.0 * share {
        percent if !percent.is_finite() => "–".to_owned(),
        percent if percent != 0.0 && percent.abs() < 1.0 => format!("{percent:.2}%"),
        percent => format!("{percent:.1}%"),
    }
}

pub(super) fn share(part: u64, whole: u64) -> String {
    percent(part as f64 / whole as f64)
}

pub(super) fn click_rate(counts: Counts) -> String {
    share(counts.clicks, counts.impressions)
}

pub(super) fn ago(time: Millis) -> String {
    match (forage::now() - time).max(0) / 1000 {
        _ if time == 0 => "–".to_owned(),
        seconds @ ..90 => format!("{seconds} s ago"),
        seconds @ ..5400 => format!("{} min ago", (seconds + 30) / 60),
        seconds @ ..172_800 => format!("{} h ago", (seconds + 1800) / 3600),
        seconds => format!("{} days ago", count(seconds / 86_400)),
    }
}

/// An address on this server, with its query.
pub(super) fn address(path: &str, query: &[(&str, &str)]) -> String {
    format!("{path}?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish())
}

pub(super) fn title(item: &Item) -> &str {
    item.fields.get("title").and_then(|title| title.as_str()).unwrap_or(&item.id)
}

pub(super) fn item_link(engine: &Engine, id: &str) -> Markup {
    html! { a href=(address("/items", &[("id", id)])) { (engine.item(id).as_ref().map_or(id, title)) } }
}

pub(super) fn user_link(key: &UserKey) -> Markup {
    let sort = if matches!(key, UserKey::User(_)) { "user" } else { "session" };
    html! { a href=(address("/users", &[("id", key.text()), ("sort", sort)])) { (key.text()) } }
}

/// Links to the pages around this one, which is counted from 0. `query` is the rest of the address.
pub(super) fn pager(path: &str, query: &[(&str, &str)], page: usize, has_more: bool) -> Markup {
    let link = |page: usize| address(path, &[query, &[("page", &*page.to_string())]].concat());
    html! {
        @if page > 0 || has_more {
            nav.pages {
                span { @if page > 0 { a href=(link(page - 1)) { "Previous" } } }
                @if has_more { a href=(link(page + 1)) { "Next" } }
            }
        }
    }
}

pub(super) fn tile(label: &str, value: String, note: &str) -> Markup {
    html! { div.tile { (label) b style={ "--length:" (value.chars().count()) } { (value) } small { (note) } } }
}

pub(super) fn notice(text: impl maud::Render) -> Markup {
    html! { p.notice { (text) } }
}

/// `rows` holds the `tr` elements.
pub(super) fn table(columns: &[&str], rows: Markup) -> Markup {
    html! { div.scroll { table { thead { tr { @for name in columns { th { (name) } } } } tbody { (rows) } } } }
}

pub(super) fn chart(chart: &Chart) -> Markup {
    html! { section.card { (chart.figure().unwrap_or_else(|error| html! { "The chart cannot be drawn: " (error) })) } }
}

/// The `most` of a slate's bars.
pub(super) fn highest_score(slate: &Recommendation) -> f32 {
    slate.items.iter().map(|item| item.score).fold(f32::MIN_POSITIVE, f32::max)
}

/// A score's parts, as a bar whose whole length stands for `most`.
pub(super) fn bar(item: &Recommended, most: f32) -> Markup {
    // What is negative is taken off the others, so that the length is the score.
    let scale = 100.0 * item.score / most / item.parts().iter().map(|part| part.max(0.0)).sum::<f32>();
    let parts = MEANINGS.iter().zip(item.parts()).filter(|(_, part)| *part != 0.0);
    let text = Vec::from_iter(parts.map(|(meaning, part)| format!("{meaning} {part:.4}"))).join(", ");
    html! {
        span.parts role="img" aria-label=(text) title=(text) {
            @for (name, part) in Recommended::PARTS.iter().zip(item.parts()).filter(|(_, part)| *part > 0.0) {
                i class=(name) style={ "width:" (format!("{:.1}", part * scale)) "%" } {}
            }
        }
    }
}

pub(super) fn legend() -> Markup {
    html! { div.legend { @for (name, meaning) in Recommended::PARTS.iter().zip(MEANINGS) { span { i class=(name) {} (meaning) } } } }
}

/// Each item of a slate with the parts of its score.
pub(super) fn scores(engine: &Engine, slate: &Recommendation) -> Markup {
    let most = highest_score(slate);
    let rows = html! {
        @for item in &slate.items {
            tr {
                td { (item_link(engine, &item.item)) }
                td { (bar(item, most)) }
                td { b { (format!("{:.4}", item.score)) } }
                @for part in item.parts() { td { (format!("{part:.4}")) } }
            }
        }
    };
    html! { (table(&[&["item", "parts", "score"][..], &MEANINGS].concat(), rows)) (legend()) }
}

pub(super) fn item_table(engine: &Engine, reports: &[ItemReport]) -> Markup {
    let rows = html! {
        @for report in reports {
            tr {
                td { (item_link(engine, &report.item)) @if report.is_hidden { span.tag.trial { "hidden" } } }
                td { (count(report.trials.impressions)) }
                td { (count(report.trials.clicks)) }
                td { (click_rate(report.trials)) }
            }
        }
    };
    table(&["Item", "Shown", "Clicks", "Rate"], rows)
}
