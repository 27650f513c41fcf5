//! The threads that work out answers, so that the one thread of the sockets never waits.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread;

use perfloom_resources::threads::NoThreads;
use tokio::sync::oneshot;

/// A browser opens no more connections than this to one server.
const MOST_WORKERS: usize = 6;

type Job = Box<dyn FnOnce() + Send>;

/// They are started with the server, as tokio's own pool would find the lack of threads only at a request,
/// and panic.
pub struct Workers(Sender<Job>);

fn next_job(jobs: &Mutex<Receiver<Job>>) -> Option<Job> {
    jobs.lock().ok()?.recv().ok()
}

impl Workers {
    /// Fails only if not even one can be started.
    pub fn start() -> Result<Self, NoThreads> {
        let (sender, receiver) = channel::<Job>();
        let jobs = Arc::new(Mutex::new(receiver));
        let start_one = |_| {
            let jobs = Arc::clone(&jobs);
            let work = move || {
                while let Some(job) = next_job(&jobs) {
                    // A panic fails its own request, and the thread goes on to the next.
                    let _ = catch_unwind(AssertUnwindSafe(job));
                }
            };
            thread::Builder::new().spawn(work).ok()
        };
        let started = (0..MOST_WORKERS).map_while(start_one).count();
        if started == 0 { Err(NoThreads) } else { Ok(Self(sender)) }
    }

    /// `None` if `work` panicked.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.0.send(Box::new(move || drop(reply.send(work())))).ok()?;
        answer.await.ok()
    }
}
