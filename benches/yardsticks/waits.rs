//! The analysis of a generated MPI run of 1,024 ranks, with 5 and with 50 million calls.

#[allow(dead_code, reason = "it is shared with the tests of the analysis")]
#[path = "../../crates/analysis/src/mpi/simulation.rs"]
mod simulation;

use std::time::Instant;

use perfloom_analysis::{Options, TABLES};
use perfloom_model::{Nanos, Profile};
use simulation::{Exchange, Simulation};

use crate::measure::{at_most, median};

const RANKS: usize = 1024;
const CALLS_PER_STEP: usize = 4;

/// Ranks compute for uneven times, which change from step to step.
fn generate(steps: usize) -> Profile {
    let mut run = Simulation::new(RANKS, 1_000);
    for step in 0..steps {
        for rank in 0..RANKS {
            run.work(rank, "compute", 100_000 + ((rank * 7919 + step * 104_729) % 60_000) as Nanos);
        }
        for exchange in [Exchange::SmallShift, Exchange::LargeShift, Exchange::AllReduce] {
            run.exchange(exchange);
        }
    }
    run.finish()
}

pub fn run() {
    let analyses = ["wait-states", "findings"]
        .map(|name| TABLES.iter().find(|table| table.name == name).expect("a table"));
    let [small, large] = [(1_220, 3), (12_200, 1)].map(|(steps, rounds)| {
        let (profile, calls) = (generate(steps), CALLS_PER_STEP * RANKS * steps);
        println!("{calls} MPI calls on {RANKS} ranks");
        analyses.map(|table| {
            let time = |_| {
                let started = Instant::now();
                (table.run)(&profile, &Options::default());
                started.elapsed().as_secs_f64()
            };
            let seconds = median((0..rounds).map(time).collect());
            at_most(table.name, seconds * 1e9 / calls as f64, "ns a call", 200.0);
            seconds
        })
    });
    for (at, table) in analyses.iter().enumerate() {
        at_most(&format!("{}: large over small", table.name), large[at] / small[at], "x", 12.0);
    }
}
