//! What every page has around it.

use std::sync::Arc;

use axum::http::header;
use axum::response::{Html, IntoResponse, Response};
use forage::{Engine, Error};
use maud::{DOCTYPE, Markup, html};

use super::widgets::notice;
use crate::problem::{Answer, Problem};
use crate::service::Service;

/// No script runs but our own files, whatever gets into a page, and no other site may frame one.
const POLICY: &str = "default-src 'self'; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'; form-action 'self'";
const TABS: [(&str, &str); 7] = [
    ("Shop", "/shop"),
    ("Overview", "/"),
    ("Users", "/users"),
    ("Items", "/items"),
    ("Scenarios", "/scenarios"),
    ("Experiments", "/experiments"),
    ("Health", "/health"),
];

/// Makes the page of one of the tabs, on a thread that may wait for the store.
pub(super) async fn page(
    service: Arc<Service>,
    tab: &'static str,
    content: impl FnOnce(&Service, &Engine) -> forage::Result<Markup> + Send + 'static,
) -> Answer<Response> {
    let (is_demo, shared) = (service.demo.is_some(), service.clone());
    let content = service.blocking(move |engine| content(&shared, engine)).await?;
    Ok(document(is_demo, tab, content))
}

/// Turns a refusal into a page, since a person is reading it.
pub(crate) fn as_page(service: &Service, response: Response) -> Response {
    let Some(problem) = response.extensions().get::<Problem>() else { return response };
    let content = html! { div.heading { h1 { (problem.title) } } (notice(sentence(&problem.detail))) };
    let mut page = document(service.demo.is_some(), problem.title, content);
    *page.status_mut() = response.status();
    if let Some(challenge) = response.headers().get(header::WWW_AUTHENTICATE) {
        page.headers_mut().insert(header::WWW_AUTHENTICATE, challenge.clone());
    }
    page
}

pub(super) fn sentence(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

/// Sets apart a mistake in what the reader typed, as a sentence, so that the rest of the page can still be shown.
pub(super) fn unless_invalid<T>(result: forage::Result<T>) -> forage::Result<Result<T, String>> {
    match result {
        Err(error @ Error::Invalid { .. }) => Ok(Err(format!("The {error}."))),
        result => result.map(Ok),
    }
}

fn document(is_demo: bool, tab: &str, content: Markup) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (tab) " · Forage" }
                link rel="stylesheet" href="/style.css";
                link rel="icon" href="/icon.svg";
                script src="/live.js" defer {}
            }
            body {
                header {
                    div {
                        a.brand href="/" { img src="/icon.svg" alt="" width="22" height="22"; "Forage" }
                        nav {
                            @for (name, path) in &TABS[usize::from(!is_demo)..] {
                                a href=(path) aria-current=[(*name == tab).then_some("page")] { (name) }
                            }
                        }
                    }
                }
                @if is_demo {
                    div.simulated { p { b { "Simulated." } " The shop is made up, and so is every visitor but you." } }
                }
                main { p.notice #stale role="alert" hidden {} (content) }
            }
        }
    };
    let headers = [(header::CONTENT_SECURITY_POLICY, POLICY), (header::CACHE_CONTROL, "no-store")];
    (headers, Html(page.into_string())).into_response()
}
