//! What serving has earned, and experiments.

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use forage::{Arm, ArmResult, Engine, Error, Experiment, Gain, Grouping, Measure, Span, StatsRow};
use forage_data::format_time;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::body::Json;
use crate::problem::{Answer, Problem};
use crate::service::Shared;
use crate::wire::List;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Report {
    /// `day` by default.
    #[param(inline)]
    span: Option<Span>,
    /// `placement` by default, `arm` or `day`.
    #[param(value_type = Option<String>, pattern = "^(placement|arm|day)$")]
    by: Option<Grouping>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Stats {
    /// The whole minute at which the span begins.
    since: Option<String>,
    /// In the order of their names.
    rows: Vec<StatsRow>,
}

/// Report what was served and what it earned
///
/// By arm, `revenue` is all that the arm's users spent after they were assigned. Otherwise it is what was credited.
#[utoipa::path(get, path = "/v1/stats", tag = "operator", params(Report), responses((status = OK, description = "The figures", body = Stats)))]
pub(super) async fn stats(State(service): Shared, Query(Report { span, by }): Query<Report>) -> Answer<Json<Stats>> {
    let (span, by) = (span.unwrap_or_default(), by.unwrap_or_default());
    let read = move |engine: &Engine| {
        Ok(Stats { since: format_time(span.start(engine.settings().clock.now())), rows: engine.stats(span, by)? })
    };
    service.blocking(read).await.map(Json)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"name": "Against the old one", "arms": ["old=external:50", "new=default:50"]})))]
pub(super) struct NewExperiment {
    /// By default it is made from the arms' names.
    #[serde(default)]
    name: String,
    /// Each as `NAME=POLICY[@EXPLORE][/SCENARIO]:SHARE` or `NAME=external:SHARE`. The first is the baseline.
    #[schema(value_type = Vec<String>)]
    arms: List<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Experiments {
    /// Newest first.
    experiments: Vec<Results>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Results {
    id: i64,
    name: String,
    started: Option<String>,
    ended: Option<String>,
    running: bool,
    /// What the arms are judged by, per user.
    measure: Option<Measure>,
    /// The arm that is clearly ahead of every other, or null.
    winner: Option<String>,
    /// Which arm is ahead, by how much, and whether that is clear yet.
    summary: String,
    /// Whether the arms' numbers of users are further from their shares than chance explains.
    uneven_split: bool,
    arms: Vec<ArmFigures>,
}

#[derive(Serialize, ToSchema)]
struct ArmFigures {
    /// All that its users have done since each was assigned.
    #[serde(flatten)]
    figures: StatsRow,
    /// The arm as it was given.
    definition: String,
    /// Against the first arm. It is null for that one, and while there is too little to go by.
    gain: Option<Gain>,
}

impl From<Experiment> for Results {
    fn from(experiment: Experiment) -> Self {
        let Experiment { id, name, since, ended, is_running, arms, measure, winner, summary, is_split_uneven } =
            experiment;
        let figures = |ArmResult { arm, users, recommendations, counts, orders, revenue, gain }| {
            let [users, recommendations, impressions, clicks, orders] =
                [users, recommendations, counts.impressions, counts.clicks, orders].map(|count| count as i64);
            let definition = arm.to_string();
            let figures = StatsRow { name: arm.name, users, recommendations, impressions, clicks, orders, revenue };
            ArmFigures { figures, definition, gain }
        };
        let (started, ended, arms) =
            (format_time(since), ended.and_then(format_time), arms.into_iter().map(figures).collect());
        Self {
            id,
            name,
            started,
            ended,
            running: is_running,
            measure,
            winner,
            summary,
            uneven_split: is_split_uneven,
            arms,
        }
    }
}

fn results(engine: &Engine, id: i64) -> forage::Result<Results> {
    let unknown = || Error::Unknown { field: "id", what: "experiment", id: id.to_string() };
    engine.experiment(Some(id))?.map(Results::from).ok_or_else(unknown)
}

/// List the experiments, with their results
#[utoipa::path(get, path = "/v1/experiments", tag = "operator", responses((status = OK, description = "All that were ever run", body = Experiments)))]
pub(super) async fn list_experiments(State(service): Shared) -> Answer<Json<Experiments>> {
    let list = |engine: &Engine| engine.experiments()?.into_iter().map(|(id, _)| results(engine, id)).collect();
    service.blocking(list).await.map(|experiments| Json(Experiments { experiments }))
}

/// Start an experiment
///
/// It takes effect at once, on every replica. Only one can run at a time.
#[utoipa::path(post, path = "/v1/experiments", tag = "operator", request_body = NewExperiment, responses((status = CREATED, description = "It runs", body = Results)))]
pub(super) async fn start_experiment(
    State(service): Shared,
    Json(NewExperiment { name, arms }): Json<NewExperiment>,
) -> Answer<(StatusCode, Json<Results>)> {
    let parse = |(at, text): (usize, &String)| {
        text.parse().map_err(|error| Problem::from(error).in_field(format!("arms[{at}]")))
    };
    let arms: Vec<Arm> = arms.0.iter().enumerate().map(parse).collect::<Answer<_>>()?;
    let started = service.blocking(move |engine| results(engine, engine.start_experiment(&name, &arms)?)).await?;
    Ok((StatusCode::CREATED, Json(started)))
}

/// Get an experiment's results
#[utoipa::path(get, path = "/v1/experiments/{id}", tag = "operator", params(("id" = i64, Path)), responses((status = OK, description = "So far", body = Results)))]
pub(super) async fn get_experiment(State(service): Shared, Path(id): Path<i64>) -> Answer<Json<Results>> {
    service.blocking(move |engine| results(engine, id)).await.map(Json)
}

/// Stop an experiment
///
/// Its results are kept, and everybody is served by the server's own policy again.
#[utoipa::path(post, path = "/v1/experiments/{id}/stop", tag = "operator", params(("id" = i64, Path)), responses((status = OK, description = "It has ended", body = Results)))]
pub(super) async fn stop_experiment(State(service): Shared, Path(id): Path<i64>) -> Answer<Json<Results>> {
    service.blocking(move |engine| engine.stop_experiment(id).and_then(|()| results(engine, id))).await.map(Json)
}
