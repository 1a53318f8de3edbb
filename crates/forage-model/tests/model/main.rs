//! One suite for every encoder, on logs whose answer is known.

mod files;
mod metadata;
mod serving;
mod training;
mod transitions;
mod tuning;
mod visits;

use std::ops::ControlFlow;

use forage_data::{Item, ItemId, Sequences, Step};
use forage_model::{Encoder, Error, Model, Moment, Prompt, TrainOptions, TrainReport, VisitQuery, train};

const RING: u32 = 40;

fn clicks(items: impl IntoIterator<Item = u32>) -> Vec<Step> {
    items.into_iter().map(|item| Step::click(ItemId(item))).collect()
}

/// A walk around the ring of items.
fn walk(from: u32, length: u32) -> Vec<Step> {
    clicks((from..from + length).map(|at| at % RING))
}

fn walks() -> Sequences {
    (0..120).map(|user| walk(user, 3 + user % 9)).collect()
}

fn blank_items(count: u32) -> Vec<Item> {
    vec![Item::default(); count as usize]
}

fn small(encoder: Encoder) -> TrainOptions {
    TrainOptions { encoder: Some(encoder), width: Some(16), dropout: Some(0.1), ..TrainOptions::default() }
}

fn try_fit(histories: &Sequences, items: &[Item], options: &TrainOptions) -> Result<(Model, TrainReport), Error> {
    train(histories, items, options, &mut |_| ControlFlow::Continue(()))
}

fn fit(histories: &Sequences, items: &[Item], options: &TrainOptions) -> Model {
    try_fit(histories, items, options).unwrap().0
}

fn logits(model: &Model, history: &[Step]) -> Vec<f32> {
    model.logits(&state(model, history))
}

/// The state for the rest of the same visit.
fn state(model: &Model, history: &[Step]) -> Vec<f32> {
    model.state(history, VisitQuery::default())
}

/// The logits that a request at `moment` is ranked by, repeat biases included.
fn served(model: &Model, history: &[Step], moment: Moment) -> Vec<f32> {
    let Prompt { query, .. } = model.prompt(history, moment);
    let state = model.state(history, query);
    let mut logits = model.logits(&state);
    model.repeat_biases(history, query, &state).into_iter().for_each(|(item, bias)| logits[item as usize] += bias);
    logits
}

#[track_caller]
fn assert_close(a: &[f32], b: &[f32]) {
    assert!(a.len() == b.len() && a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-4), "{a:?} is not {b:?}");
}

/// The best item that is not in the history.
fn next(model: &Model, history: &[Step]) -> u32 {
    let mut logits = logits(model, history);
    history.iter().for_each(|step| logits[step.item.index()] = f32::NEG_INFINITY);
    argmax(&logits).unwrap() as u32
}

fn argmax(values: &[f32]) -> Option<usize> {
    values.iter().position(|&value| value == forage_math::max(values))
}
