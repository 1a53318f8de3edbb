//! Results as one web page that needs nothing else.

mod terms;

use forage::Policy;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Contestant, Error, Point, Result, Results, Role, Summary, WorldName};
use crate::chart::{Chart, Line, Scale};

/// A page with a table and charts for each simulation. `command` is shown as the way to make it again.
pub fn report(simulations: &[Results], command: &str) -> Result<String> {
    let sections: Vec<Markup> = simulations.iter().enumerate().map(section).collect::<Result<_>>()?;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Forage simulation" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { "Forage simulation" }
                p { code { (command) } }
                p {
                    "Each policy, which is a rule for choosing what to show, meets the same simulated users. "
                    "The run is repeated with several random seeds, and every figure is a mean over them. Bands and ± are "
                    "one standard error: a gap of less than two of those may be luck."
                }
                @if simulations.len() > 1 {
                    nav { @for (at, results) in simulations.iter().enumerate() {
                        a href={ "#run-" (at) } { (heading(results)) } " "
                    } }
                }
                @for section in sections { (section) }
            }
        }
    };
    Ok(page.into_string())
}

fn heading(results: &Results) -> String {
    match results.world {
        WorldName::Linear => results.world.to_string(),
        world => format!("{world}, {}", results.encoder),
    }
}

fn section((at, results): (usize, &Results)) -> Result<Markup> {
    let figures: Vec<Markup> =
        charts(results).iter().map(|chart| chart.figure().map_err(Error::Other)).collect::<Result<_>>()?;
    let measures = results.measure_names();
    Ok(html! {
        h2 id={ "run-" (at) } { (heading(results)) }
        @if !results.verdict.is_empty() { p { strong { (results.verdict.replace('`', "")) } } }
        p {
            "The measure is " (results.measure) ": " (results.world.definition()) ". " em { "Mean" }
            " is over the whole run and " em { "final" } " over its last part. Seeds: " (results.seeds) "."
        }
        div.table { table {
            thead { tr {
                th { "policy" } th.words { "what it shows" } th { "mean" } th { "final" }
                @for name in &measures { th { (name.replace('_', " ")) } }
            } }
            tbody { @for (contestant, summary) in &results.policies { tr {
                th scope="row" { (contestant.name) }
                td.words { (terms::policy(contestant)) }
                td { (format!("{:.4} ± {:.4}", summary.mean, summary.stderr)) }
                td { (format!("{:.4} ± {:.4}", summary.last, summary.final_stderr)) }
                @for name in &measures {
                    td { @if let Some(value) = summary.measures.get(*name) { (number(*value)) } }
                }
            } } }
        } }
        @for (name, meaning) in measures.iter().filter_map(|name| Some((name, terms::measure(name)?))) {
            p { em { (name.replace('_', " ")) } ": " (meaning) "." }
        }
        div.charts { @for figure in figures { (figure) } }
    })
}

fn number(value: f64) -> String {
    if value.abs() < 100.0 { format!("{value:.4}") } else { format!("{value:.0}") }
}

/// The charts that the policies played allow.
fn charts(results: &Results) -> Vec<Chart<'_>> {
    let lines = |keep: &dyn Fn(&Contestant) -> bool, points: &dyn Fn(&Summary) -> Vec<Point>| {
        let kept = results.policies.iter().enumerate().filter(|(_, (contestant, _))| keep(contestant));
        kept.map(|(colour, (contestant, summary))| Line { name: &contestant.name, colour, points: points(summary) })
            .collect::<Vec<_>>()
    };
    let curves = |keep: &dyn Fn(&Contestant) -> bool| lines(keep, &|summary| summary.curve.clone());
    if results.world == WorldName::Linear {
        let lines = curves(&|contestant| contestant.role != Role::Oracle);
        return vec![Chart { title: "Regret", x_label: "round", y_label: "total regret", scale: Scale::LogLog, lines }];
    }
    let is_in_rounds = matches!(results.world, WorldName::Newcomers | WorldName::Trust | WorldName::Slates);
    let x_label = if is_in_rounds { "round" } else { "visit" };
    let over_time = |title, y_label, lines| Chart { title, x_label, y_label, scale: Scale::Linear, lines };

    let sweep = sweep(results);
    let is_plain = |contestant: &Contestant| sweep.is_none() || contestant.weights.is_none();
    let is_one_of = |contestant: &Contestant, policies: &[Policy]| {
        is_plain(contestant) && policies.iter().any(|&policy| contestant.role == Role::Engine(policy))
    };
    let is_ablation = |contestant: &Contestant| is_one_of(contestant, &[Policy::RenDiversity, Policy::RenUncertainty]);
    let mut charts = vec![over_time("Reward", results.measure, curves(&|it| is_plain(it) && !is_ablation(it)))];
    if results.policies.iter().any(|(contestant, _)| is_ablation(contestant)) {
        let lines = curves(&|it| is_ablation(it) || is_one_of(it, &[Policy::Ren, Policy::RenGreedy]));
        charts.push(over_time("Ablation: each bonus alone", results.measure, lines));
    }
    let oracle = results.policies.iter().find(|(contestant, _)| contestant.role == Role::Oracle);
    if let Some((_, oracle)) = oracle.filter(|_| !is_in_rounds) {
        let lines = lines(&|it| is_plain(it) && it.role != Role::Oracle, &|summary| regret(summary, oracle));
        charts.push(over_time("Regret: the reward lost so far against the oracle", "total regret", lines));
    }
    charts.extend(sweep);
    charts.retain(|chart| !chart.lines.is_empty());
    charts
}

/// `ren` against λ_d, if it was played at three weights or more.
fn sweep(results: &Results) -> Option<Chart<'_>> {
    let mut swept: Vec<(f64, &Summary)> = (results.policies.iter())
        .filter(|(contestant, _)| contestant.role == Role::Engine(Policy::Ren))
        .filter_map(|(contestant, summary)| Some((contestant.weights?.diversity.into(), summary)))
        .collect();
    swept.sort_by(|a, b| a.0.total_cmp(&b.0));
    let line = |name, colour, pick: fn(&Summary) -> (f64, f64)| {
        let point =
            |&(step, summary): &(f64, &Summary)| Point { step, value: pick(summary).0, stderr: pick(summary).1 };
        Line { name, colour, points: swept.iter().map(point).collect() }
    };
    let lines = vec![
        line("ren, at the end", 0, |summary| (summary.last, summary.final_stderr)),
        line("ren, over the whole run", 5, |summary| (summary.mean, summary.stderr)),
    ];
    let chart =
        Chart { title: "Sweep over λ_d", x_label: "λ_d", y_label: results.measure, scale: Scale::LogX, lines };
    (swept.len() >= 3).then_some(chart)
}

/// The reward lost up to each point. It has no band, since the errors of the points that it sums are not independent.
fn regret(summary: &Summary, oracle: &Summary) -> Vec<Point> {
    let mut total = Point { step: 0.0, value: 0.0, stderr: 0.0 };
    let add = |(own, best): (&Point, &Point)| {
        total.value += (own.step - total.step) * (best.value - own.value);
        total.step = own.step;
        total
    };
    summary.curve.iter().zip(&oracle.curve).map(add).collect()
}
