use perfloom_model::*;

use super::traffic::{Flow, Square};
use super::{gpus, memory, traffic};
use crate::sketch::Sketch;

/// Each of `ranks` sends its own number of bytes, and one more, to the next.
fn ring(ranks: usize) -> Profile {
    let rank = |rank| format!("t@{rank}: MPI_Send#{rank} 0..1, MPI_Recv#{rank} 1..2");
    let mut run = Sketch::of_mpi(&Vec::from_iter((0..ranks).map(rank)).join(";"));
    for from in 0..ranks {
        run.send(&format!("MPI_Send#{from}"), &format!("MPI_Recv#{}", (from + 1) % ranks), from as u64 + 1);
    }
    run.finish()
}

#[test]
fn a_matrix_with_too_many_pairs_is_summed_in_blocks_and_a_square_of_it_is_exact() {
    let run = ring(8);
    let whole = traffic::of(&run, Square::WHOLE, 8);
    assert_eq!((whole.step, whole.bytes), (1, vec![1, 2, 3, 4, 5, 6, 7, 8]));
    assert_eq!(whole.heaviest[0], Flow { from: 7, to: 0, count: 1, bytes: 8 });

    let coarse = traffic::of(&run, Square::WHOLE, 4);
    assert_eq!((coarse.step, coarse.from, coarse.to), (4, vec![0, 0, 4, 0], vec![0, 4, -4, 0]));
    assert_eq!((coarse.bytes, coarse.count), (vec![1 + 2 + 3, 4, 8, 5 + 6 + 7], vec![3, 1, 1, 3]));

    let square = traffic::of(&run, Square { from: 4, to: 4, side: 4 }, 4);
    assert_eq!((square.step, square.bytes), (1, vec![5, 6, 7]));
}

#[test]
fn the_heap_keeps_a_peak_between_readings_and_loses_a_process_that_has_ended() {
    let mut run = Sketch::of("t0: main 0..400; t1: child 0..200");
    let metrics = run.builder.heap_metrics();
    let mut add_context = |name, parent: Option<ContextId>| {
        let kind = if parent.is_some() { ScopeKind::FUNCTION } else { ScopeKind::ENTRY };
        let name = run.builder.intern(name);
        let scope = run.builder.scopes.push(Scope { kind, name, ..Scope::default() });
        let relation = Relation::CALL;
        run.builder.contexts.push(Context { parent: parent.into(), scope, relation, ..Context::default() })
    };
    let root = add_context("main thread", None);
    let [mesh, buffer] = ["mesh", "buffer"].map(|name| add_context(name, Some(root)));
    let rows = [
        ("t0", 100, mesh, [50, 0, 0]),
        ("t1", 100, buffer, [20, 0, 0]),
        ("t0", 150, mesh, [0, 90, 0]),
        ("t1", 150, buffer, [0, 20, 0]),
        ("t1", 200, buffer, [0, 0, 20]),
        ("t0", 400, mesh, [0, 0, 50]),
    ];
    for (track, time, context, [growth, at_peak, at_end]) in rows {
        let (track, time, growth) = (run.tracks[track], Logged(time), growth as i64);
        let change = HeapChange { track, time, context, growth, at_peak, at_end, ..HeapChange::default() };
        run.builder.add_heap_change(change, metrics);
    }
    let chart = memory::of(&run.finish(), None);
    let at = |band: usize| [99, 100, 150, 151, 201, 399].map(|time| chart.bands[band].levels[time].unwrap());
    assert_eq!(Vec::from_iter(chart.bands.iter().flat_map(|band| &band.function)), ["mesh", "buffer"]);
    assert_eq!([at(0), at(1)], [[0, 50, 90, 50, 50, 50], [0, 20, 20, 20, 0, 0]]);
}

#[test]
fn a_gpu_whose_streams_overlap_is_busy_once() {
    let chart = gpus::of(&Sketch::of("g0: fill 0..100; g1: solve 50..151; t0: main 0..400").finish());
    let [gpu] = &chart.gpus[..] else { panic!("{} GPUs", chart.total) };
    assert_eq!([0, 30, 74, 75, 76].map(|column| gpu.busy[column].unwrap()), [100, 100, 100, 50, 0]);
    assert_eq!(chart.kernels, [("solve".to_owned(), 1, 101), ("fill".to_owned(), 1, 100)]);
}
