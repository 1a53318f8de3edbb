//! The pieces that pages are built from.

use forage::{Counts, Engine, Item, ItemReport, Millis, Recommendation, Recommended};
use forage_lab::chart::Chart;
use maud::{Markup, html};

/// The parts of a score. Each is also the name of its colour's class.
/// With commas between the thousands.
pub(super) fn count(number: impl ToString) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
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

pub(super) fn user_link(id: &str) -> Markup {
    html! { a href=(address("/users", &[("id", id)])) { (id) } }
}

pub(super) fn tile(label: &str, value: String, note: &str) -> Markup {
    html! { div.tile { (label) b { (value) } small { (note) } } }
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
    html! {
        span.parts {
            @for (name, part) in Recommended::PARTS.iter().zip(item.parts()).filter(|(_, part)| *part > 0.0) {
                i class=(name) style={ "width:" (format!("{:.1}", part * scale)) "%" } {}
            }
        }
    }
}

pub(super) fn legend(meanings: &[&str]) -> Markup {
    html! { div.legend { @for (name, meaning) in Recommended::PARTS.iter().zip(meanings) { span { i class=(name) {} (meaning) } } } }
}

pub(super) fn item_table(engine: &Engine, reports: &[ItemReport]) -> Markup {
    let rows = html! {
        @for report in reports {
            tr {
                td { (item_link(engine, &report.item)) }
                td { (count(report.trials.impressions)) }
                td { (count(report.trials.clicks)) }
                td { (click_rate(report.trials)) }
            }
        }
    };
    table(&["Item", "Shown", "Clicks", "Rate"], rows)
}
