//! Editing stored requests, and seeing what they would give before they are stored.

use axum::Form;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use forage::{BASE_SCENARIO, Engine, Error, Fields, Request, Result};
use maud::{Markup, html};
use serde::Deserialize;

use super::layout;
use super::widgets::{address, notice, scores};
use crate::problem::Answer;
use crate::routes::parse_request;
use crate::service::Shared;

const TAB: &str = "Scenarios";
const EXAMPLE: &str = "{\n  \"kind\": \"for_you\",\n  \"n\": 6\n}";

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    #[default]
    Preview,
    Save,
    Delete,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Draft {
    name: String,
    /// The scenario, as JSON.
    fields: String,
    /// These two are only for the preview.
    user: String,
    anchor: String,
    action: Action,
}

impl Draft {
    /// Its fields and the request that they make, within the limits of the API.
    fn parse(&self) -> std::result::Result<(Fields, Request), String> {
        let fields: Fields =
            serde_json::from_str(&self.fields).map_err(|error| format!("The fields are no JSON object: {error}."))?;
        let request = parse_request(fields.clone(), "").map_err(|problem| layout::sentence(&problem.detail))?;
        Ok((fields, request))
    }
}

pub(super) async fn page(State(service): Shared, Query(draft): Query<Draft>) -> Answer<Response> {
    layout::page(service, TAB, move |_, engine| {
        let stored = engine.scenarios()?.remove(&draft.name);
        let fields = stored.as_ref().map_or(EXAMPLE.to_owned(), |fields| format!("{:#}", serde_json::json!(fields)));
        let draft = Draft { fields, ..draft };
        content(engine, &draft, stored.map(|_| preview(engine, &draft)).transpose()?.unwrap_or_default())
    })
    .await
}

pub(super) async fn submit(State(service): Shared, Form(draft): Form<Draft>) -> Answer<Response> {
    let (name, parsed) = (draft.name.trim().to_owned(), draft.parse());
    let next =
        Redirect::to(&address("/scenarios", &[("name", &name), ("user", &draft.user), ("anchor", &draft.anchor)]));
    let outcome = match (draft.action, parsed) {
        (Action::Preview, _) => {
            return layout::page(service, TAB, move |_, engine| content(engine, &draft, preview(engine, &draft)?))
                .await;
        }
        (Action::Delete, _) => {
            service.blocking(move |engine| layout::unless_invalid(engine.delete_scenario(&name))).await?
        }
        (Action::Save, Ok((fields, _))) => {
            service.blocking(move |engine| layout::unless_invalid(engine.put_scenario(&name, &fields))).await?
        }
        (Action::Save, Err(refusal)) => Err(refusal),
    };
    let Err(refusal) = outcome else { return Ok(next.into_response()) };
    let page = layout::page(service, TAB, move |_, engine| content(engine, &draft, notice(refusal))).await?;
    Ok((StatusCode::UNPROCESSABLE_ENTITY, page).into_response())
}

fn preview(engine: &Engine, draft: &Draft) -> Result<Markup> {
    let mut request = match draft.parse() {
        Ok((_, request)) => Request { track: false, ..request },
        Err(refusal) => return Ok(notice(refusal)),
    };
    let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
    request.user = given(&draft.user);
    request.anchor.extend(given(&draft.anchor));
    Ok(match engine.recommend(&request) {
        Ok(slate) if slate.items.is_empty() => notice("No item meets it, so the row would be empty."),
        Ok(slate) => {
            html! { section.card #preview { h2 { "Preview" } p.faint { "It records no impression." } (scores(engine, &slate)) } }
        }
        Err(error @ (Error::Invalid { .. } | Error::Unknown { .. })) => notice(layout::sentence(&error.to_string())),
        Err(error) => return Err(error),
    })
}

fn content(engine: &Engine, draft: &Draft, outcome: Markup) -> Result<Markup> {
    let stored = engine.scenarios()?;
    Ok(html! {
        div.heading {
            h1 { "Scenarios" }
            nav.aisles {
                @for name in stored.keys() {
                    a href=(address("/scenarios", &[("name", name)])) aria-current=[(*name == draft.name).then_some("true")] { (name) }
                }
            }
        }
        div.grid {
            form.card.fields.wide method="post" action="/scenarios" {
                p.faint {
                    "A scenario is any fields of " code { "POST /v1/recommend" } ", stored under a name that requests give as "
                    code { "scenario" } ". Saving takes effect at once. The filter of " code { (BASE_SCENARIO) } " holds for every request."
                }
                label { "Name" input name="name" value=(draft.name) required; }
                label { "Fields" textarea name="fields" rows="8" spellcheck="false" { (draft.fields) } }
                label { "User to preview for" input name="user" value=(draft.user) placeholder="A newcomer"; }
                label { "Anchor item to preview for" input name="anchor" value=(draft.anchor) placeholder="None"; }
                button name="action" value="preview" formnovalidate { "Preview" } " "
                button.main name="action" value="save" { "Save" } " "
                @if stored.contains_key(&draft.name) { button name="action" value="delete" { "Delete" } }
            }
            div.wide { (outcome) }
        }
    })
}
