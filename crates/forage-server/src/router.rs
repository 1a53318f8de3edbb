//! The API and the pages as one router, behind the check of each caller's role.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use utoipa::openapi::security::{ApiKey, ApiKeyValue, Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, ResponseBuilder};

use crate::access::{LOGIN, Role, admit, refuse_forged};
use crate::pages;
use crate::problem::{self, Problem, as_problem};
use crate::routes::{self, Routes};
use crate::service::Service;

const REFUSALS: [(&str, &str); 13] = [
    ("400", "The request cannot be read"),
    ("401", "The key is missing or wrong"),
    ("403", "The key does not allow this, or the request comes from another site"),
    ("404", "It refers to something that is not there"),
    ("408", "The body did not arrive in time"),
    ("409", "There is no such model version"),
    ("413", "The body is too large"),
    ("415", "The body is not declared as JSON"),
    ("422", "A field is wrong"),
    ("429", "Web pages are calling too often"),
    ("500", "The server failed"),
    ("503", "The server is overloaded, is stopping or cannot reach its database; try again"),
    ("507", "The disk is full"),
];

/// A recommender that explores.
#[derive(utoipa::OpenApi)]
#[openapi(info(title = "Forage"), components(schemas(Problem)))]
struct Api;

pub(crate) fn router(service: &Arc<Service>) -> Router {
    let gate = |role| from_fn_with_state((service.clone(), role), attend);
    let mut api = Routes::with_openapi(<Api as utoipa::OpenApi>::openapi());
    for (role, mut routes) in routes::by_role() {
        describe_refusals(routes.get_openapi_mut(), role, !service.config.is_keyless());
        api = api.merge(routes.route_layer(gate(role)));
    }
    let (router, document) = api.split_for_parts();
    let document = Bytes::from(document.to_json().expect("the document is plain data"));
    let document = async move || ([(header::CONTENT_TYPE, "application/json")], document);
    let others = pages::assets().route("/openapi.json", get(document)).route("/forage.js", get(client));
    let others = others.fallback(async || StatusCode::NOT_FOUND);
    let pages = pages::pages(service).route_layer(gate(Role::Viewer));
    router.merge(pages).merge(others.layer(gate(Role::Anybody))).with_state(service.clone())
}

/// The JavaScript client. A browser loads another site's module only if CORS allows it.
async fn client() -> impl IntoResponse {
    let headers = [
        (header::CONTENT_TYPE, "text/javascript; charset=utf-8"),
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
        (header::CACHE_CONTROL, "max-age=3600"),
    ];
    (headers, include_str!("../../../clients/javascript/forage.js"))
}

/// For connections beyond the limit. An overloaded server is alive, and a restart would not help it.
pub(crate) fn refusals(service: &Arc<Service>) -> Router {
    let routes = Router::new().route("/healthz", get(routes::health));
    let routes = routes.fallback(async || Problem::overloaded("connections"));
    routes.layer(from_fn_with_state((service.clone(), Role::Anybody), attend))
}

/// Checks the caller, and times the answer.
async fn attend(State((service, role)): State<(Arc<Service>, Role)>, request: Request, next: Next) -> Response {
    let started = Instant::now();
    // The pattern and not the path, which may hold a user's id.
    let route = request.extensions().get::<MatchedPath>().cloned();
    let cors = (role == Role::Browser).then(|| service.config.browser.cors(request.headers()));
    let (headers, is_page) = (request.headers(), role == Role::Viewer);
    let wants_html =
        is_page && headers.get(header::ACCEPT).is_some_and(|kinds| kinds.as_bytes().starts_with(b"text/html"));
    let admitted = admit(&service, &request, role)
        .and_then(|()| if is_page { refuse_forged(request.method(), headers) } else { Ok(()) });
    let response = match admitted {
        Ok(()) => as_problem(next.run(request).await).await,
        Err(problem) => {
            let mut response = problem.into_response();
            if let Some(challenge) = response.headers_mut().get_mut(header::WWW_AUTHENTICATE).filter(|_| is_page) {
                *challenge = HeaderValue::from_static(LOGIN);
            }
            response
        }
    };
    let response = if wants_html { pages::as_page(&service, response) } else { response };
    service.metrics.count_request(
        route.as_ref().map_or("other", MatchedPath::as_str),
        response.status(),
        started.elapsed(),
    );
    (cors, response).into_response()
}

fn describe_refusals(document: &mut OpenApi, role: Role, has_keys: bool) {
    let key = match role {
        Role::Anybody => None,
        Role::Browser => Some("publishable"),
        Role::Application => Some("application"),
        Role::Operator | Role::Viewer => Some("operator"),
    };
    let key = key.filter(|_| has_keys);
    if let Some(key) = key {
        let scheme = match role {
            Role::Browser => SecurityScheme::ApiKey(ApiKey::Query(ApiKeyValue::new("key"))),
            _ => SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)),
        };
        document.components.get_or_insert_default().add_security_scheme(key, scheme);
    }
    let paths = document.paths.paths.values_mut();
    let methods =
        paths.flat_map(|path| [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete]);
    for operation in methods.flatten() {
        operation.security = key.map(|key| vec![SecurityRequirement::new(key, [""; 0])]);
        for (status, meaning) in REFUSALS {
            let content = Content::new(Some(Ref::from_schema_name("Problem")));
            let response = ResponseBuilder::new().description(meaning).content(problem::MEDIA_TYPE, content);
            operation.responses.responses.insert(status.to_owned(), response.into());
        }
    }
}
