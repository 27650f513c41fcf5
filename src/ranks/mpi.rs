//! All that perfloom asks of MPI: bytes from one rank to another, and the end of the job.
//!
//! A rank that fails tells the first rank, and waits. That one looks for such news whenever it waits
//! itself. So one message is printed, and one rank removes the unfinished output.

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use perfloom_launcher::{Launch, MpiFamily};
use perfloom_team::{Portable, Team, Transport};

use super::launch;
use super::library::Mpi;
use crate::console;
use crate::usage_error::UsageError;

const DATA: c_int = 1;
const FAILURE: c_int = 2;

/// MPI counts in 32 bits. A piece that is shorter than this is a message's last.
const PIECE_BYTES: usize = 1 << 24;

/// MPI's own waiting spins, and takes the core from ranks and threads that still have work.
const SPIN: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(200);

struct World {
    mpi: Mpi,
    /// The only one that may call MPI.
    thread: ThreadId,
}

impl World {
    /// Gives a function that waits a little, and ends the job if another rank has failed.
    fn pause(&self) -> impl Fn() {
        assert_eq!(std::thread::current().id(), self.thread, "only the main thread talks to other ranks");
        let started = Instant::now();
        move || {
            if let Some(news) = self.mpi.receive(None, FAILURE) {
                let (code, text) = <(i32, String)>::from_bytes(&news);
                self.end_job(code, &text);
            }
            if started.elapsed() < SPIN { std::thread::yield_now() } else { std::thread::sleep(NAP) }
        }
    }

    fn end_job(&self, code: i32, text: &str) -> ! {
        console::error(text);
        perfloom_output::unfinished::lock().remove_all();
        self.mpi.abort(code)
    }

    fn fail(&self, team: &Team, error: &anyhow::Error) -> ! {
        let code = if error.is::<UsageError>() { 2 } else { 1 };
        if team.is_first() {
            self.end_job(code, &format!("{error:#}"));
        }
        let news = (code, format!("rank {}: {error:#}", team.rank())).to_bytes();
        self.mpi.send(0, FAILURE, &news, || std::thread::sleep(NAP));
        loop {
            std::thread::park();
        }
    }
}

impl Transport for World {
    fn send(&self, to: usize, message: &[u8]) {
        for start in (0..=message.len()).step_by(PIECE_BYTES) {
            self.mpi.send(to, DATA, &message[start..message.len().min(start + PIECE_BYTES)], self.pause());
        }
    }

    fn receive(&self, from: usize) -> Vec<u8> {
        let (pause, mut message) = (self.pause(), Vec::new());
        loop {
            let Some(piece) = self.mpi.receive(Some(from), DATA) else {
                pause();
                continue;
            };
            message.extend_from_slice(&piece);
            if piece.len() < PIECE_BYTES {
                return message;
            }
        }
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

pub fn run(launch: &Launch, library: Option<&Path>, work: impl FnOnce(&Team) -> Result<()>) -> Result<()> {
    if let Some(threads) =
        launch::threads_per_rank().filter(|_| std::env::var_os("RAYON_NUM_THREADS").is_none())
    {
        // SAFETY: no other thread has been started yet.
        unsafe { std::env::set_var("RAYON_NUM_THREADS", threads.to_string()) };
    }
    let refusal = |cause: &str| {
        UsageError(format!(
            "this is one of several ranks, but {cause}; load the module of the launcher's MPI, name its library with \
             --mpi-library, or add --no-mpi to let each rank work alone"
        ))
    };
    let families = MpiFamily::likely(|name| std::env::var_os(name).is_some());
    let mpi = Mpi::load(library, families).map_err(|cause| refusal(&format!("{cause:#}")))?;
    let (rank, size) = mpi.start().map_err(|cause| refusal(&cause.to_string()))?;
    if size == 1 && (launch.rank > 0 || launch.size.is_some()) {
        mpi.finish();
        bail!(refusal("MPI sees no others"));
    }
    let world = Arc::new(World { mpi, thread: std::thread::current().id() });
    let team = Team::new(rank, size, world.clone());
    if !team.is_first() {
        console::limit_messages(-1);
    }
    let outcome = catch_unwind(AssertUnwindSafe(|| check_agreement(&team).and_then(|()| work(&team))));
    if let Err(error) = outcome.unwrap_or_else(|_| Err(anyhow!("perfloom has a fault; please report it"))) {
        // Finishing waits for all ranks, so a rank that fails must not get there.
        world.fail(&team, &error);
    }
    team.barrier();
    world.mpi.finish();
    Ok(())
}
