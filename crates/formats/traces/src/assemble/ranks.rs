//! Finds the ranks within one file, where a tool wrote a whole MPI job into it.

use perfloom_model::*;

use super::tracks::number_after;
use crate::capture::{Capture, ProcessRank};
use crate::kinds::SliceKind;

/// Makes a rank of each process that calls MPI, if there are several and the file does not number them.
pub fn tell_apart(capture: &mut Capture) {
    let Capture { builder, processes, lanes, kinds, .. } = capture;
    let is_numbered =
        processes.iter().any(|it| it.rank != ProcessRank::OfFile || number_after(&it.name, "rank").is_some());
    if processes.len() < 2 || is_numbered || capture.rank.is_some() {
        return;
    }
    let is_call = |(&name, &kind): (&StrId, &SliceKind)| {
        kind != SliceKind::Frame && meaning::activities::is_mpi_call(&builder.text(name))
    };
    let calls: Vec<bool> = builder.labels.name.iter().zip(&*kinds).map(is_call).collect();
    if !calls.contains(&true) {
        return;
    }
    let mut has_calls = vec![false; processes.len()];
    for (lane, label) in builder.spans.track.iter().zip(&builder.spans.label) {
        has_calls[lanes[lane.index()].process] |= calls[label.index()];
    }
    if has_calls.iter().filter(|&&has_calls| has_calls).count() > 1 {
        let callers = processes.iter_mut().zip(has_calls).filter(|&(_, has_calls)| has_calls);
        callers.for_each(|(process, _)| process.rank = ProcessRank::Unnumbered);
    }
}

/// Numbers the processes that are ranks of their own, in the order of their pids. Launchers start them so.
pub fn number(capture: &mut Capture, ranks: &[Rank]) {
    let mut unnumbered: Vec<_> =
        capture.processes.iter_mut().filter(|it| it.rank == ProcessRank::Unnumbered).collect();
    unnumbered.sort_by_key(|process| process.pid);
    for (process, rank) in unnumbered.into_iter().zip(ranks) {
        process.rank = ProcessRank::Stated(rank.0);
    }
}
