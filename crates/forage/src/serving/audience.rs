//! The users who should hear about an item.
//!
//! A user's chance of taking it is how much they are expected to take at all, times its share of that by the model.
//! The share alone would put first the users who buy little, since fewer things compete for them.

use std::sync::Arc;

use forage_data::{ItemId, Millis, Step, UserId};
use forage_math::{dot, gemv, log_sum_exp};
use forage_model::{Model, Moment, Prompt};
use forage_policy::top;
use parking_lot::Mutex;
use rayon::prelude::*;

use crate::api::Result;
use crate::replica::Replica;
use crate::sequence::{Snapshot, UserEmbedding};

/// Only the most active users are scored, which bounds the time and memory.
const MOST_USERS: usize = 200_000;
/// A softmax's normaliser is summed over this many of the most popular items.
const HEAD: usize = 4096;
/// A like's weight in a user's activity halves in this share of the time that the log covers.
const HALF_LIFE: f64 = 0.25;
/// How many users are encoded under one hold of the model's lock.
const BATCH: usize = 64;

/// The users as of one model and one count of events, kept since a campaign asks about one item after another.
#[derive(Default)]
pub(super) struct Audiences(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// The model's generation, counted from 1, and the number of events.
    as_of: (u64, usize),
    members: Arc<Vec<Member>>,
}

struct Member {
    id: UserId,
    /// The log of how much they are expected to take, less that of their softmax's normaliser.
    level: f32,
    embedding: Option<UserEmbedding>,
}

impl Audiences {
    /// Each with their weight, which is in proportion to how many of the item they are expected to take.
    pub fn of(&self, replica: &Replica, item: &str, n: usize) -> Result<Vec<(String, f32)>> {
        let (item, members) = (replica.catalog.require(item)?, self.members(replica)?);
        let mut scores = Vec::from_iter(members.iter().map(|member| member.level));
        if let Some(Snapshot { model, .. }) = &replica.model.read().snapshot {
            let (vector, bias) = (
                &model.item_vectors()[item.index() * model.width()..][..model.width()],
                model.item_biases()[item.index()],
            );
            for (score, user) in scores.iter_mut().zip(members.iter().map(|member| &member.embedding)) {
                let user = user.as_ref().filter(|user| user.vector.len() == vector.len());
                *score += user.map_or(0.0, |user| dot(vector, &user.vector) + bias + user.repeat_bias(item.0));
            }
        }
        let (repeats, mut audience) = (replica.repeats(), Vec::new());
        for at in top(&scores, scores.len()).into_iter().map(|at| at as usize) {
            if audience.len() == n {
                break;
            }
            let (id, user) = (members[at].id, replica.users.get(members[at].id)?);
            let barred = if repeats { &user.history.disliked } else { &user.history.seen };
            if barred.binary_search(&item).is_err() {
                let name = replica.storage.read(|store| Ok(store.identity(id)?))?;
                audience.extend(name.map(|(name, _)| (name, scores[at].exp())));
            }
        }
        Ok(audience)
    }

    fn members(&self, replica: &Replica) -> Result<Arc<Vec<Member>>> {
        let Known { as_of, members } = &mut *self.0.lock();
        let now = (replica.model.read().generation + 1, replica.learner.read().events);
        // A hundredth more events changes little, and a busy shop is never without new ones.
        if as_of.0 != now.0 || as_of.1.abs_diff(now.1) > now.1 / 100 {
            (*as_of, *members) = (now, read_members(replica)?.into());
        }
        Ok(members.clone())
    }
}

fn read_members(replica: &Replica) -> Result<Vec<Member>> {
    let (log, named) = replica.storage.read(|store| Ok((replica.read_log(store)?, store.named_users()?)))?;
    let now = replica.settings.clock.now();
    let times = || log.steps().iter().map(|step| step.time).filter(|time| (1..=now).contains(time));
    let (start, end) = (times().min().unwrap_or(0), times().max().unwrap_or(0));
    let half_life = (HALF_LIFE * (end - start) as f64).max(1.0);
    let weight = |time: Millis| (-((end - time.clamp(start, end)) as f64) / half_life).exp2() as f32;
    let activity = |user: &UserId| {
        log.get(user.index()).iter().filter(|step| step.is_like()).map(|step| weight(step.time)).sum::<f32>().ln()
    };
    let named = Vec::from_iter(named.into_iter().filter(|user| user.index() < log.len()));
    let levels = Vec::from_iter(named.iter().map(activity));

    let head = replica.model.read().snapshot.as_ref().map(|snapshot| {
        let mut items = top(&snapshot.marginal.log_probabilities, HEAD);
        items.sort_unstable();
        (snapshot.model.subset(&items), items)
    });
    let encode = |chosen: &[u32]| {
        let (serving, users) = (replica.model.read(), chosen.iter().map(|&at| named[at as usize]));
        let mut members = Vec::from_iter(users.zip(chosen).map(|(id, &at)| Member {
            id,
            level: levels[at as usize],
            embedding: None,
        }));
        let Some((Snapshot { model, .. }, (head, items))) = serving.snapshot.as_ref().zip(head.as_ref()) else {
            return members;
        };
        let latest = |steps: &'_ [Step]| steps.len().saturating_sub(Model::HISTORY_STEPS);
        let histories = members.iter().map(|member| log.get(member.id.index())).map(|steps| &steps[latest(steps)..]);
        let prompts: Vec<Prompt> =
            histories.map(|steps| model.prompt(steps, Moment { time: now, session: 0 })).collect();
        let vectors = model.states_here(&prompts);
        for ((member, prompt), vector) in members.iter_mut().zip(prompts).zip(vectors.chunks_exact(model.width())) {
            let embedding = UserEmbedding::new(model, prompt, vector);
            member.level -= normaliser(head, items, &embedding, prompt.history);
            member.embedding = Some(embedding);
        }
        members
    };
    Ok(top(&levels, MOST_USERS).par_chunks(BATCH).flat_map_iter(encode).collect())
}

/// The log of the sum of a user's odds over `items`, whose rows `head` has.
fn normaliser(head: &Model, items: &[u32], user: &UserEmbedding, history: &[Step]) -> f32 {
    // A training may have replaced the model with a wider one meanwhile. Its users are then read again.
    if head.width() != user.vector.len() {
        return 0.0;
    }
    let mut logits = vec![0.0; items.len()];
    gemv(&mut logits, head.item_vectors(), &user.vector);
    for ((logit, bias), &item) in logits.iter_mut().zip(head.item_biases()).zip(items) {
        *logit += bias + user.repeat_bias(item);
    }
    let seen = history
        .iter()
        .filter(|_| head.masks_seen())
        .filter_map(|&Step { item: ItemId(item), .. }| items.binary_search(&item).ok());
    seen.for_each(|at| logits[at] = -30.0);
    log_sum_exp(&logits)
}
