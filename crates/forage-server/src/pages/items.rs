//! One item: its trials, the doubt about it, and its neighbours.

use axum::extract::{Query, State};
use axum::response::Response;
use forage::{Counts, Engine, Item, ItemGroup, ItemReport, Request, Result, now};
use maud::{Markup, html};
use serde::Deserialize;

use super::layout;
use super::widgets::{
    LISTED, click_rate, count, counted, item_link, item_table, notice, pager, percent, table, tile, title,
};
use crate::problem::Answer;
use crate::service::Shared;

/// A later page would take long to work out, and searching is quicker for the reader too.
const LAST_PAGE: usize = 499;
/// A field may be a whole description, or a vector.
const LONGEST_FIELD: usize = 200;

#[derive(Deserialize)]
pub(super) struct Ask {
    #[serde(default)]
    id: String,
    #[serde(default)]
    page: usize,
}

pub(super) async fn page(State(service): Shared, Query(Ask { id, page }): Query<Ask>) -> Answer<Response> {
    layout::page(service, "Items", move |_, engine| {
        let found = engine.item(&id).zip(engine.item_report(&id, now()));
        Ok(html! {
            div.heading {
                h1 {
                    (found.as_ref().map_or("Items", |(item, _)| title(item)))
                    @if let Some((_, report)) = &found {
                        @if report.is_hidden { span.tag.trial { "hidden" } }
                        @if report.is_new { span.tag { "new" } }
                        @if report.was_found { span.tag.trial { "found by exploring" } }
                    }
                }
                form.ask {
                    input name="id" value=(id) placeholder="An id or a title" aria-label="Item" required;
                    button.main { "Look up" }
                }
            }
            @if let Some((item, report)) = &found {
                (one(engine, item, report)?)
            } @else {
                (list(engine, id.trim(), page.min(LAST_PAGE)))
            }
        })
    })
    .await
}

/// The items that have this text, or without any the most clicked.
fn list(engine: &Engine, text: &str, page: usize) -> Markup {
    let wanted = (page + 1) * LISTED + 1;
    let all = text.is_empty().then(|| engine.group_report(ItemGroup::All, now(), wanted));
    let found = all.as_ref().map_or_else(|| engine.search_items(text, now(), wanted), |all| all.best.clone());
    let shown = found.chunks(LISTED).nth(page).unwrap_or_default();
    html! {
        @if all.is_none() && found.is_empty() { (notice(html! { "No item has " code { (text) } " in its id or title." })) } @else {
            section.card {
                h2 { @if all.is_some() { "Most clicked" } @else { "Found" } }
                @if engine.item_count() == 0 {
                    p.faint { "There are no items yet. Send them to " code { "PUT /v1/items" } ", or name them in events." }
                } @else {
                    @if let Some(all) = &all { p.faint { "Shown so far: " (count(all.tried)) " of " (counted(all.count, "visible item")) "." } }
                    (item_table(engine, shown))
                    (pager("/items", &[("id", text)], page, found.len() == wanted && page < LAST_PAGE))
                }
            }
        }
    }
}

/// The 95% interval of a click rate.
fn wilson_interval(Counts { impressions, clicks }: Counts) -> [f64; 2] {
    const Z: f64 = 1.96;
    let (trials, clicks) = (impressions as f64, clicks.min(impressions) as f64);
    let margin = Z * (clicks * (trials - clicks) / trials + Z * Z / 4.0).sqrt();
    [-margin, margin].map(|margin| ((clicks + Z * Z / 2.0 + margin) / (trials + Z * Z)).clamp(0.0, 1.0))
}

fn one(engine: &Engine, item: &Item, report: &ItemReport) -> Result<Markup> {
    let has_model = engine.status()?.has_model;
    let neighbours = html! {
        @for (other, cosine) in engine.similar(&item.id, &Request::default())? {
            tr { td { (item_link(engine, &other)) } td { (format!("{cosine:.2}")) } }
        }
    };
    let fields = html! {
        @for (name, value) in &item.fields {
            @let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            tr { td { (name) } td.text { (text[..text.floor_char_boundary(LONGEST_FIELD)]) @if text.len() > LONGEST_FIELD { "…" } } }
        }
    };
    let [low, high] = wilson_interval(report.trials).map(percent);
    Ok(html! {
        @if report.is_hidden { (notice("This item is hidden or deleted, so it is never recommended.")) }
        div.tiles {
            (tile("Trials", count(report.trials.impressions), "times that it was shown"))
            (tile("Clicks", count(report.trials.clicks), "on those"))
            (tile("Likes", count(report.likes), "from anywhere"))
            (tile("Click rate", click_rate(report.trials), &format!("among those it was shown to; likely {low} to {high}")))
        }
        div.grid {
            section.card {
                h2 { "Neighbours" }
                @if has_model { (table(&["Item", "Cosine"], neighbours)) } @else { p.faint { "There is no model yet to find them." } }
            }
            section.card {
                h2 { "Fields" }
                @if item.fields.is_empty() {
                    p.faint { "None. Send a title and any others to " code { "PUT /v1/items" } "." }
                } @else {
                    (table(&["Name", "Value"], fields))
                }
            }
        }
    })
}
