//! The readings of the profile that pages may ask about. There is one, unless a recording is still growing.
//!
//! A recording is read again only when a page asks for news, so a server that nobody looks at does no work.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use perfloom_resources::usage;
use serde::Serialize;

use super::pace::Pace;
use super::protocol::Protocol;
use super::state::Server;
use crate::Viewer;
use crate::live::Live;

/// A recording that may still grow.
pub trait Growing: Send + Sync {
    /// Reads it as it is now. The error is a sentence for the user.
    fn read(&self) -> Result<Viewer, String>;

    /// Whether any recorder's lock is seen, which those of other hosts may not be. It costs next to nothing.
    fn has_recorders(&self) -> bool;
}

/// `reading` is the newest, and `wait` the seconds until there may be another. `problem` says why the last try failed.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct News {
    reading: u32,
    wait: f64,
    problem: Option<String>,
}

/// What each reading is served with.
pub struct Equipment {
    pub pool: Arc<rayon::ThreadPool>,
    pub new_protocol: fn() -> Box<dyn Protocol>,
    /// Without a token, every user of the host can ask.
    pub is_public: bool,
}

impl Equipment {
    fn serve(&self, mut viewer: Viewer, live: Option<Live>) -> Arc<Server> {
        viewer.run.profile.frame.source_access.only_public = self.is_public;
        viewer.look.live = live;
        let (pool, protocol) = (Arc::clone(&self.pool), (self.new_protocol)());
        Arc::new(Server { viewer, pool, kept: Mutex::default(), protocol })
    }
}

struct Follower {
    recording: Box<dyn Growing>,
    pace: Pace,
    /// Before the last reading. The end of the job is worth a reading ahead of its time.
    had_recorders: bool,
    problem: Option<String>,
}

struct Held {
    newest: Arc<Server>,
    /// A page goes on asking about this one until it has changed over.
    previous: Option<Arc<Server>>,
}

pub struct Readings {
    equipment: Equipment,
    held: Mutex<Held>,
    follower: Option<Mutex<Follower>>,
}

fn number_of(server: &Server) -> u32 {
    server.viewer.look.live.as_ref().map_or(0, |live| live.reading)
}

/// A reading takes about as much memory as the one before, and more on the way. The job must not be left short.
fn check_room() -> Result<(), String> {
    match usage::resident_bytes().zip(usage::available_bytes()) {
        Some((own, available)) if available < 3 * own => {
            Err("this host has too little free memory to read the recording again".to_owned())
        }
        _ => Ok(()),
    }
}

impl Readings {
    pub fn new(viewer: Viewer, recording: Option<Box<dyn Growing>>, equipment: Equipment) -> Self {
        let had_recorders = recording.as_ref().is_some_and(|recording| recording.has_recorders());
        let live = recording.as_ref().map(|_| Live::of(&viewer.run.profile, 0, had_recorders));
        let live = live.filter(|live| live.is_running);
        let follower = recording.filter(|_| live.is_some()).map(|recording| {
            let pace = Pace::new(Instant::now(), usage::cpu_time());
            Mutex::new(Follower { recording, pace, had_recorders, problem: None })
        });
        let newest = equipment.serve(viewer, live);
        Self { equipment, held: Mutex::new(Held { newest, previous: None }), follower }
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn newest(&self) -> Arc<Server> {
        Arc::clone(&self.held().newest)
    }

    /// `None` if it is no longer held.
    pub fn numbered(&self, reading: u32) -> Option<Arc<Server>> {
        let held = self.held();
        std::iter::once(&held.newest).chain(&held.previous).find(|it| number_of(it) == reading).cloned()
    }

    fn read_again(&self, follower: &mut Follower) -> Result<(), String> {
        // So no more than two readings are ever in memory. The older is freed outside the lock.
        let previous = self.held().previous.take();
        drop(previous);
        usage::return_free_memory();
        check_room()?;
        let viewer = self.equipment.pool.install(|| follower.recording.read())?;
        let live = Live::of(&viewer.run.profile, number_of(&self.newest()) + 1, follower.had_recorders);
        let newest = self.equipment.serve(viewer, Some(live));
        let mut held = self.held();
        held.previous = Some(std::mem::replace(&mut held.newest, newest));
        Ok(())
    }

    /// For a page that shows the reading `shown`. If that is the newest, the recording is read again when that is due,
    /// or when the user `insists`.
    pub fn news(&self, shown: u32, insists: bool) -> News {
        let (mut wait, mut problem) = (Duration::ZERO, None);
        if let Some(follower) = &self.follower {
            let follower = &mut *follower.lock().unwrap_or_else(PoisonError::into_inner);
            let is_behind = |live: &Live| live.reading == shown && live.is_running;
            let may_have_grown = self.newest().viewer.look.live.as_ref().is_some_and(is_behind);
            if may_have_grown {
                let has_recorders = follower.recording.has_recorders();
                let has_just_ended = follower.had_recorders && !has_recorders;
                wait = follower.pace.wait(Instant::now(), usage::cpu_time());
                if wait.is_zero() || insists || has_just_ended {
                    follower.had_recorders = has_recorders;
                    follower.problem = self.read_again(follower).err();
                    follower.pace.has_read(Instant::now());
                    wait = follower.pace.wait(Instant::now(), usage::cpu_time());
                }
            }
            problem.clone_from(&follower.problem);
        }
        News { reading: number_of(&self.newest()), wait: wait.as_secs_f64(), problem }
    }
}
