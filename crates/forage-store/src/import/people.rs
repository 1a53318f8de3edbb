//! Storing an import's friends, and its users' attributes.

use super::PAGE;
use super::batch::{Described, StagedEdge};
use super::numbering::Numbering;
use super::pace::Paced;
use super::provisional::Provisional;
use super::spill::Scratch;
use super::staging::StagedFile;
use crate::Result;
use crate::friends::Edge;

pub(super) fn store_friends(tx: &Paced, scratch: &Scratch, numbering: &Numbering, file: &mut StagedFile) -> Result<()> {
    let counts = &mut file.report.counts;
    for part in file.by_user.parts::<StagedEdge>(scratch) {
        let ends = |edge: &StagedEdge| [edge.user, edge.friend].map(|end| numbering.person(end));
        // The last of equal edges stands. They are sorted, because inserting at random is many times slower.
        let mut part: Vec<_> = part?.iter().rev().map(|edge| (ends(edge), edge.weight)).collect();
        counts.already_present += part.len() as u64;
        part.sort_by_key(|&(ends, _)| ends);
        part.dedup_by_key(|&mut (ends, _)| ends);
        for batch in part.chunks(PAGE) {
            let users = numbering.users(&Vec::from_iter(batch.iter().flat_map(|&(ends, _)| ends)))?;
            let edge =
                |(&[user, friend], &(_, weight)): (&[_; 2], _)| Some(Edge { user: user?, friend: friend?, weight });
            let edges: Vec<Edge> = users.as_chunks().0.iter().zip(batch).filter_map(edge).collect();
            let (stored, erased) = (tx.put_edges(&edges)? as u64, (batch.len() - edges.len()) as u64);
            counts.stored += stored;
            counts.erased += erased;
            counts.already_present -= stored + erased;
            tx.give_way()?;
        }
    }
    Ok(())
}

pub(super) fn store_attributes(
    tx: &Paced,
    scratch: &Scratch,
    numbering: &Numbering,
    file: &mut StagedFile,
) -> Result<()> {
    let counts = &mut file.report.counts;
    file.in_order.for_each_page(scratch, |rows: Vec<Described<Provisional>>| {
        let users = numbering.users(&Vec::from_iter(rows.iter().map(|row| numbering.person(row.id))))?;
        let updates =
            Vec::from_iter(users.into_iter().zip(&rows).filter_map(|(user, row)| Some((user?, row.fields()))));
        let changed = tx.put_user_attributes(&updates)?.len();
        counts.stored += changed as u64;
        counts.already_present += (updates.len() - changed) as u64;
        counts.erased += (rows.len() - updates.len()) as u64;
        tx.give_way()
    })
}
