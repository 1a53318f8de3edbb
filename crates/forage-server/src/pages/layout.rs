//! What every page has around it.

use std::sync::Arc;

use axum::http::header;
use axum::response::{Html, IntoResponse, Response};
use forage::Engine;
use maud::{DOCTYPE, Markup, html};

use crate::problem::Answer;
use crate::service::Service;

/// No script runs but our own file, whatever gets into a page, and no other site may frame one.
const POLICY: &str = "default-src 'self'; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'; form-action 'self'";
const TABS: [(&str, &str); 5] =
    [("Shop", "/shop"), ("Overview", "/"), ("Users", "/users"), ("Items", "/items"), ("Experiments", "/experiments")];

/// Makes the page of one of the tabs, on a thread that may wait for the store.
pub(super) async fn page(
    service: Arc<Service>,
    tab: &'static str,
    content: impl FnOnce(&Service, &Engine) -> forage::Result<Markup> + Send + 'static,
) -> Answer<Response> {
    let (is_demo, shared) = (service.demo.is_some(), service.clone());
    let content = service.blocking(move |engine| content(&shared, engine)).await?;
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
                main { (content) }
            }
        }
    };
    let headers = [(header::CONTENT_SECURITY_POLICY, POLICY), (header::CACHE_CONTROL, "no-store")];
    Ok((headers, Html(page.into_string())).into_response())
}
