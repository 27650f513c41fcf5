//! All that perfloom asks of MPI: bytes from one rank to another, and the end of the job.
//!
//! A rank that fails tells the first rank, and waits. That one looks for such news whenever it waits
//! itself. So one message is printed, and one rank removes the unfinished output.

use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use mpi::point_to_point::MatchedReceiveVec;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Source};
use mpi::{Tag, Threading};
use perfloom_launcher::Launch;
use perfloom_team::{Portable, Team, Transport};

use super::launch;
use crate::console;
use crate::usage_error::UsageError;

const DATA: Tag = 1;
const FAILURE: Tag = 2;

/// MPI counts in 32 bits. A piece that is shorter than this is a message's last.
const PIECE_BYTES: usize = 1 << 24;

/// MPI's own waiting spins, and takes the core from ranks and threads that still have work.
const SPIN: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(200);

struct World {
    /// The only one that may call MPI.
    thread: ThreadId,
}

impl World {
    fn wait<T>(&self, mut poll: impl FnMut() -> Option<T>) -> T {
        assert_eq!(std::thread::current().id(), self.thread, "only the main thread talks to other ranks");
        let (world, started) = (SimpleCommunicator::world(), Instant::now());
        loop {
            if let Some(news) = world.any_process().immediate_matched_probe_with_tag(FAILURE) {
                let (code, text) = <(i32, String)>::from_bytes(&news.matched_receive_vec().0);
                end_job(code, &text);
            }
            match poll() {
                Some(result) => return result,
                None if started.elapsed() < SPIN => std::thread::yield_now(),
                None => std::thread::sleep(NAP),
            }
        }
    }
}

impl Transport for World {
    fn send(&self, to: usize, message: &[u8]) {
        let world = SimpleCommunicator::world();
        for start in (0..=message.len()).step_by(PIECE_BYTES) {
            let piece = &message[start..message.len().min(start + PIECE_BYTES)];
            mpi::request::scope(|scope| {
                let mut request =
                    Some(world.process_at_rank(to as i32).immediate_send_with_tag(scope, piece, DATA));
                self.wait(|| request.take()?.test().map_err(|pending| request = Some(pending)).ok());
            });
        }
    }

    fn receive(&self, from: usize) -> Vec<u8> {
        let (world, mut message) = (SimpleCommunicator::world(), Vec::new());
        loop {
            let found =
                self.wait(|| world.process_at_rank(from as i32).immediate_matched_probe_with_tag(DATA));
            let (piece, _) = found.matched_receive_vec::<u8>();
            message.extend_from_slice(&piece);
            if piece.len() < PIECE_BYTES {
                return message;
            }
        }
    }
}

fn end_job(code: i32, text: &str) -> ! {
    console::error(text);
    perfloom_output::unfinished::lock().remove_all();
    SimpleCommunicator::world().abort(code)
}

fn fail(team: &Team, error: &anyhow::Error) -> ! {
    let code = if error.is::<UsageError>() { 2 } else { 1 };
    if team.is_first() {
        end_job(code, &format!("{error:#}"));
    }
    let news = (code, format!("rank {}: {error:#}", team.rank())).to_bytes();
    SimpleCommunicator::world().process_at_rank(0).send_with_tag(&news[..], FAILURE);
    loop {
        std::thread::park();
    }
}

/// Ranks that were told different things would wait for each other for ever.
fn check_agreement(team: &Team) -> Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let own = (env!("CARGO_PKG_VERSION").to_owned(), arguments);
    if team.broadcast(Some(own.clone())) != own {
        bail!(UsageError(
            "its arguments or its version are not those of rank 0; to let each rank work alone, add --no-mpi"
                .to_owned()
        ));
    }
    team.barrier();
    Ok(())
}

pub fn run(launch: &Launch, work: impl FnOnce(&Team) -> Result<()>) -> Result<()> {
    if let Some(threads) =
        launch::threads_per_rank().filter(|_| std::env::var_os("RAYON_NUM_THREADS").is_none())
    {
        // SAFETY: no other thread has been started yet.
        unsafe { std::env::set_var("RAYON_NUM_THREADS", threads.to_string()) };
    }
    let Some((universe, _)) = mpi::initialize_with_threading(Threading::Funneled) else {
        bail!("MPI could not be started; add --no-mpi to work without it");
    };
    let (rank, size) = (universe.world().rank() as usize, universe.world().size() as usize);
    if size == 1 && (launch.rank > 0 || launch.size.is_some()) {
        bail!(UsageError(
            "this is one of several ranks, but MPI sees no others; start it with the launcher of the MPI that \
             perfloom was built with, or add --no-mpi to let each rank work alone"
                .to_owned()
        ));
    }
    // Finalising waits for all ranks, so a rank that fails must not get there.
    let universe = ManuallyDrop::new(universe);
    let team = Team::new(rank, size, Arc::new(World { thread: std::thread::current().id() }));
    if !team.is_first() {
        console::limit_messages(-1);
    }
    let outcome = catch_unwind(AssertUnwindSafe(|| check_agreement(&team).and_then(|()| work(&team))));
    if let Err(error) = outcome.unwrap_or_else(|_| Err(anyhow!("perfloom has a fault; please report it"))) {
        fail(&team, &error);
    }
    team.barrier();
    drop(ManuallyDrop::into_inner(universe));
    Ok(())
}
