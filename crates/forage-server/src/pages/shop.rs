//! The demo's shop, where the reader is a visitor.

use std::hash::{BuildHasher, RandomState};

use axum::Form;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Redirect, Response};
use forage::{Engine, Error, Event, RecommendationId, Recommended, Request, UserKey, now};
use forage_lab::chart::{Chart, Line, Point, Scale};
use forage_lab::{Race, Shop, Takings};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;

use super::layout;
use super::widgets::{address, bar, chart, count, highest_score, legend, share, title};
use crate::problem::Answer;
use crate::service::Service;
use crate::service::Shared;

const RECOMMENDED: usize = 6;
const SHELF: usize = 12;
const TRAIL: usize = 8;
/// It lets the Shop tab lead back to the same visitor.
const COOKIE: &str = "forage_visitor=";

#[derive(Deserialize)]
pub(super) struct Place {
    visitor: Option<String>,
    aisle: Option<String>,
}

fn go_to(visitor: &str, aisle: &str) -> Response {
    Redirect::to(&address("/shop", &[("visitor", visitor), ("aisle", aisle)])).into_response()
}

/// A visitor whom no other browser has, even after a restart, and the answer that makes this browser keep them.
fn new_visitor(aisle: &str) -> (String, Response) {
    let visitor = format!("you-{:08x}", RandomState::new().hash_one(()) as u32);
    let cookie = [(header::SET_COOKIE, format!("{COOKIE}{visitor}; Path=/shop; HttpOnly; SameSite=Lax"))];
    let answer = (cookie, go_to(&visitor, aisle)).into_response();
    (visitor, answer)
}

/// What the visitor's friends love, if they have any.
fn friends_hobby(service: &Service, engine: &Engine, visitor: &str) -> forage::Result<Option<&'static str>> {
    let friends = engine.trust(visitor)?;
    let lovers = |hobby| service.demo.iter().flat_map(move |demo| demo.shop.friends_who_love(hobby, visitor));
    Ok(Shop::categories().find(|hobby| lovers(*hobby).any(|edge| friends.iter().any(|(name, _)| *name == edge.friend))))
}

pub(super) async fn page(State(service): Shared, headers: HeaderMap, Query(place): Query<Place>) -> Answer<Response> {
    let aisle = place.aisle.unwrap_or_else(|| "camping".to_owned());
    let Some(visitor) = place.visitor else {
        let cookies = headers.get(header::COOKIE).and_then(|cookies| cookies.to_str().ok()).unwrap_or_default();
        let known = cookies.split("; ").find_map(|cookie| cookie.strip_prefix(COOKIE));
        return Ok(known.map_or_else(|| new_visitor(&aisle).1, |visitor| go_to(visitor, &aisle)));
    };
    layout::page(service, "Shop", move |service, engine| {
        let user = Request { user: Some(visitor.clone()), n: RECOMMENDED, placement: "shop".into(), ..Request::default() };
        let slate = engine.recommend(&user)?;
        service.demo.iter().for_each(|demo| demo.remember(&slate));
        let loved = friends_hobby(service, engine, &visitor)?;
        let most = highest_score(&slate);
        let mut shelf = engine.recommend(&Request {
            n: SHELF,
            explore: Some(0.0),
            filter: Some("category = ?".into()),
            filter_values: json!([aisle]),
            ..Request::default()
        })?;
        // So that goods do not jump about between clicks.
        shelf.items.sort_by(|a, b| a.item.cmp(&b.item));
        let events = engine.events_of(&UserKey::User(visitor.clone()), None, usize::MAX).map(|history| history.events);
        let events = events.unwrap_or_default();
        let place = html! { input type="hidden" name="visitor" value=(visitor); input type="hidden" name="aisle" value=(aisle); };
        Ok(html! {
            div.heading {
                h1 { "Be a visitor" }
                form.ask method="post" action="/shop/arrive" {
                    select name="friends" aria-label="Your friends" {
                        option value="" { "with no friends here" }
                        @for hobby in Shop::categories() { option value=(hobby) selected[loved == Some(hobby)] { "with friends who love " (hobby) } }
                    }
                    button { "Start again" }
                }
            }
            div.grid {
                section.card.wide #recommended {
                    h2 { "Recommended for you" }
                    p.faint {
                        @if events.is_empty() { "Click anything, here or on a shelf below, and watch these change. " }
                        @if let Some(hobby) = loved { "Your friends love " (hobby) ", which guides these until your own clicks say more. " }
                        @if let Some(id) = slate.id { a href={ "/slates?id=" (id.0) } { "See the scores behind them" } ", or " }
                        a href=(address("/users", &[("id", &visitor)])) { "all that is known of you" } "."
                    }
                    form.goods data-stays method="post" action="/shop/click" {
                        (place)
                        @if let Some(id) = slate.id { input type="hidden" name="recommendation" value=(id.0); }
                        @for item in &slate.items { (good(engine, item, Some(most))) }
                    }
                    (legend())
                    @if !events.is_empty() {
                        ol.trail {
                            @for item in events[events.len().saturating_sub(TRAIL)..].iter().filter_map(|event| engine.item(&event.item)) {
                                li { (title(&item)) }
                            }
                        }
                    }
                }
                section.card.wide #shelves data-stays {
                    h2 { "Shelves" }
                    nav.aisles {
                        @for other in Shop::categories() {
                            a href=(address("/shop", &[("visitor", &visitor), ("aisle", other)])) aria-current=[(other == aisle).then_some("true")] { (other) }
                        }
                    }
                    form.goods method="post" action="/shop/click" { (place) @for item in &shelf.items { (good(engine, item, None)) } }
                }
            }
            (contest(service))
        })
    })
    .await
}

/// With `most`, the highest score of its slate, it shows why it was recommended.
fn good(engine: &Engine, scored: &Recommended, most: Option<f32>) -> Markup {
    let item = engine.item(&scored.item).unwrap_or_default();
    let field = |name| item.fields.get(name);
    html! {
        button.good name="item" value=(item.id) {
            b { (title(&item)) }
            span.faint {
                @if engine.item_report(&item.id, now()).is_some_and(|report| report.is_new) { span.tag { "new" } }
                (field("category").and_then(|category| category.as_str()).unwrap_or_default())
                @if let Some(price) = field("price") { " · £" (price.to_string()) }
            }
            @if let Some(most) = most { (bar(scored, most)) }
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Click {
    visitor: String,
    aisle: String,
    item: String,
    recommendation: Option<i64>,
}

pub(super) async fn click(State(service): Shared, Form(click): Form<Click>) -> Answer<Response> {
    let Click { visitor, aisle, item, recommendation } = click;
    let user = Some(visitor.clone());
    let observe = move |engine: &Engine| {
        // A visitor who moves on has passed over the rest.
        match recommendation.map(|id| engine.feedback(RecommendationId(id), &[&item])) {
            // A tab that has been open since before a restart has a slate that is no longer known.
            None | Some(Err(Error::Invalid { .. })) => {
                engine.observe(&[Event { user, item, ..Event::default() }]).map(drop)
            }
            Some(answered) => answered,
        }
    };
    service.blocking(observe).await.map(|()| go_to(&visitor, &aisle))
}

#[derive(Deserialize)]
pub(super) struct Arrival {
    friends: String,
}

pub(super) async fn arrive(State(service): Shared, Form(Arrival { friends }): Form<Arrival>) -> Answer<Response> {
    let (visitor, answer) = new_visitor("camping");
    let edges = service.demo.as_ref().map(|demo| demo.shop.friends_who_love(&friends, &visitor)).unwrap_or_default();
    service.blocking(move |engine| engine.put_friends(&edges)).await.map(|()| answer)
}

/// Only the part of the page that changes by itself, since the rest records impressions.
pub(super) async fn race(State(service): Shared) -> Answer<Response> {
    layout::page(service, "Shop", |service, _| Ok(contest(service))).await
}

fn contest(service: &Service) -> Markup {
    let Race { visits, stride, runs, new_items } = service.demo.as_ref().map(|demo| demo.race()).unwrap_or_default();
    let total = |side: usize| runs.iter().map(|run| u64::from(run[side].clicks)).sum::<u64>();
    let figure = |title, earned: fn(&Takings) -> u32| {
        let line = |(side, name): (usize, &'static str)| {
            let point = |(at, run): (usize, &[Takings; 2])| {
                let clicks = f64::from(earned(&run[side]));
                let [value, stderr] = [clicks, clicks.sqrt()].map(|clicks| clicks / stride as f64);
                Point { step: ((at + 1) * stride) as f64, value, stderr }
            };
            Line { name, colour: side, points: runs[..visits / stride.max(1)].iter().enumerate().map(point).collect() }
        };
        let lines = ["Forage", "greedy, which never explores"].into_iter().enumerate().map(line).collect();
        chart(&Chart { title, x_label: "simulated visits", y_label: "clicks a visit", scale: Scale::FromZero, lines })
    };
    let (ours, theirs) = (total(0), total(1));
    html! {
        div #race data-live="/shop/race" {
            div.heading { h1 { "Does exploring pay?" } }
            p {
                "Every simulated visitor also goes to a second engine. It began as a copy of this one and learns from its own "
                "visitors in the same way, but only ever shows its best guesses. One good in ten is a hit, which only showing it can tell. "
                "After " b { (count(visits)) " visits" } " and " (new_items) " new goods, Forage has " b { (count(ours)) " clicks" }
                " against " (count(theirs))
                @if theirs > 0 { ": " b { (share(ours.abs_diff(theirs), theirs)) @if ours >= theirs { " more" } @else { " fewer" } } }
                "."
            }
            div.grid { (figure("All goods", |takings| takings.clicks)) (figure("New goods", |takings| takings.clicks_on_new)) }
        }
    }
}
