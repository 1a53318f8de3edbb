//! Fitting what each segment of users likes.

use std::collections::BTreeMap;

use foldhash::HashSet;
use forage_data::UserId;
use forage_policy::click::{Kind, Member, Segments};

use crate::api::Result;
use crate::replica::Replica;
use crate::users::stored_traits;

/// Users are sampled down to about this many events.
const SAMPLED_EVENTS: usize = 3_000_000;

/// Fits the segments again, if events and attributes have grown by a tenth since the last time.
pub(super) fn refit_if_due(replica: &Replica) -> Result<()> {
    let (then, now) = {
        let beliefs = replica.learner.read();
        (beliefs.segments_at, beliefs.segment_evidence())
    };
    if now.abs_diff(then) > then / 10 { refit(replica) } else { Ok(()) }
}

pub(super) fn refit(replica: &Replica) -> Result<()> {
    let Replica { storage, catalog, learner, .. } = replica;
    let evidence = learner.read().segment_evidence();
    let stride = learner.read().events.div_ceil(SAMPLED_EVENTS).max(1);
    let (mut members, items, types) = (BTreeMap::<UserId, Member>::new(), catalog.len(), catalog.types());
    storage.read(|store| {
        store.for_each_user_attributes(|user, attributes| {
            if user.index() % stride == 0 {
                members.insert(user, Member { traits: stored_traits(&attributes), likes: Vec::new() });
            }
            Ok(())
        })?;
        if !members.is_empty() {
            store.for_each_step(|user, step| {
                let is_known = step.item.index() < items && types.contains(step.kind);
                if user.index() % stride == 0 && is_known && types.weigh(step).is_like() {
                    members.entry(user).or_default().likes.push(step.item.0);
                }
            })?;
        }
        Ok(())
    })?;
    let mut members = Vec::from_iter(members.into_values());
    for Member { likes, .. } in &mut members {
        likes.sort_unstable();
        likes.dedup();
    }
    let words: HashSet<Kind> = members.iter().flat_map(|member| &member.traits).map(|one| one.value).collect();
    let kinds = |item| learner.read().clicks.kinds(item).iter().copied().filter(|kind| words.contains(kind)).collect();
    let fit = || Segments::fit(&members, &Vec::from_iter((0..items as u32).map(kinds)));
    learner.set_segments(if members.is_empty() { Segments::default() } else { fit() }, evidence);
    Ok(())
}
