//! How the engine does against one that never explores.

use axum::extract::State;
use axum::response::Response;
use forage_lab::chart::{Chart, Line, Point, Scale};
use forage_lab::{Race, Takings};
use maud::{Markup, html};

use crate::pages::layout;
use crate::pages::widgets::{chart, count, share};
use crate::problem::Answer;
use crate::service::{Service, Shared};

/// Only the part of the page that changes by itself, without the shop around it.
pub(super) async fn page(State(service): Shared) -> Answer<Response> {
    layout::page(service, "Shop", |service, _| Ok(contest(service))).await
}

pub(super) fn contest(service: &Service) -> Markup {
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
