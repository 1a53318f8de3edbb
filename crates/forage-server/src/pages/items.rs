//! One item: its trials, the doubt about it, and its neighbours.

use axum::extract::{Query, State};
use axum::response::Response;
use forage::{Engine, Item, ItemGroup, ItemReport, Request, Result, now};
use maud::{Markup, html};
use serde::Deserialize;

use super::layout;
use super::widgets::{click_rate, count, item_link, item_table, notice, percent, table, tile, title};
use crate::problem::Answer;
use crate::service::Shared;

const LISTED: usize = 20;
/// A field may be a whole description, or a vector.
const LONGEST_FIELD: usize = 200;

#[derive(Deserialize)]
pub(super) struct Ask {
    #[serde(default)]
    id: String,
}

pub(super) async fn page(State(service): Shared, Query(Ask { id }): Query<Ask>) -> Answer<Response> {
    layout::page(service, "Items", move |_, engine| {
        let found = engine.item(&id).zip(engine.item_report(&id, now()));
        Ok(html! {
            div.heading {
                h1 {
                    (found.as_ref().map_or("Items", |(item, _)| title(item)))
                    @if let Some((_, report)) = &found {
                        @if report.is_new { span.tag { "new" } }
                        @if report.was_found { span.tag.trial { "found by exploring" } }
                    }
                }
                form.ask {
                    input name="id" value=(id) placeholder="An item's id" aria-label="Item" required;
                    button.main { "Look up" }
                }
            }
            @if let Some((item, report)) = &found {
                (one(engine, item, report)?)
            } @else {
                @if !id.is_empty() { (notice(html! { "No item has the id " code { (id) } "." })) }
                section.card {
                    h2 { "Most clicked" }
                    @let roll = engine.group_report(ItemGroup::All, now(), LISTED);
                    @if roll.count == 0 {
                        p.faint { "There are no items yet. Send them to " code { "PUT /v1/items" } ", or name them in events." }
                    } @else {
                        p.faint { (count(roll.tried)) " of " (count(roll.count)) " items have been shown." }
                        (item_table(engine, &roll.best))
                    }
                }
            }
        })
    })
    .await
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
    Ok(html! {
        div.tiles {
            (tile("Trials", count(report.trials.impressions), "times that it was shown"))
            (tile("Clicks", count(report.trials.clicks), &format!("{} of those", click_rate(report.trials))))
            (tile("Likes", count(report.likes), "from anywhere"))
            (tile("Believed rate", percent(report.belief.click_rate.into()), "for an average user, at the top"))
            (tile("Uncertainty", format!("≤ {}", percent(report.belief.upper_bound.into())), "how high that could turn out"))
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
