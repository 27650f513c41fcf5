//! Running one thread's timer, and taking its samples.

use std::ops::Range;
use std::sync::atomic::Ordering;

use libc::ucontext_t;
use perfloom_recording_codec::host::tick_ns;
use perfloom_recording_codec::timer_ring::{Message, PYTHON_BYTES, Ring, Timing, kind};

use super::between_ticks::BetweenTicks;
use super::clock::{self, Timer};
use super::context::copy_registers;
use super::duty::{Duty, YOUTH_PERIODS};
use super::kernel_time::KernelCountdown;
use super::state::{Sampling, ThreadState};
use super::stint::Stint;
use super::{connection, python};

/// No page is smaller.
const PAGE: u64 = 4096;

/// Gives the calling thread a timer, which [`pause`] then starts.
pub fn prepare(thread: &ThreadState) {
    let timer = (connection::timing() != Timing::Never).then(Timer::for_this_thread).flatten();
    thread.sampling.set(timer.map(|timer| Sampling {
        timer,
        born: clock::cpu_time(),
        duty: Duty::Off,
        is_paused: true,
        runs_python: false,
        stint: Stint::default(),
        countdown: KernelCountdown::default(),
        between_ticks: BetweenTicks::default(),
    }));
}

/// Stops the timer while a signal would harm the thread or could not reach it, and starts it again.
pub fn pause(thread: &ThreadState, is_paused: bool) {
    if let (Some(ring), Some(sampling)) = (connection::ring(), thread.sampling.get())
        && sampling.is_paused != is_paused
    {
        take_up_duty(ring, thread, Sampling { is_paused, ..sampling }, clock::cpu_time());
    }
}

fn due_duty(ring: Ring, sampling: &Sampling, cpu_time: u64) -> Duty {
    if sampling.is_paused {
        return Duty::Off;
    }
    let age = cpu_time.saturating_sub(sampling.born);
    match Duty::at_age(connection::timing(), ring.header().period_ns, age, sampling.runs_python) {
        Duty::KernelTime if !is_on_covered_cpu(ring) => Duty::AllTime,
        duty => duty,
    }
}

/// A thread may have been moved to a CPU that perf events have not followed it to.
fn is_on_covered_cpu(ring: Ring) -> bool {
    // SAFETY: the call takes no arguments.
    ring.header().is_covered(unsafe { libc::sched_getcpu() } as usize)
}

/// Sets the timer to the duty that is due, and tells the recorder whose samples count from now on.
fn take_up_duty(ring: Ring, thread: &ThreadState, mut sampling: Sampling, cpu_time: u64) {
    let (before, due) = (sampling.duty, due_duty(ring, &sampling, cpu_time));
    if due == before {
        return thread.sampling.set(Some(sampling));
    }
    // No signal may find the state half written, so a timer stops before that and starts after it.
    if due == Duty::Off {
        sampling.timer.set_interval(0);
    }
    let period = ring.header().period_ns;
    sampling.duty = due;
    sampling.stint = Stint::starting(cpu_time);
    if due == Duty::KernelTime {
        let times = clock::times();
        sampling.countdown = KernelCountdown::starting(times.system, clock::random_point_of(period));
        sampling.between_ticks = BetweenTicks::starting(times);
    }
    thread.sampling.set(Some(sampling));
    if [before, due].contains(&Duty::AllTime) {
        let timed = connection::message(kind::TIMED, (due == Duty::AllTime).into());
        ring.send(Message { cpu_time, ..timed }, |_, _| 0);
    }
    match due {
        Duty::AllTime => sampling.timer.set_interval(period),
        Duty::KernelTime => sampling.timer.set_interval(sampling.countdown.missing),
        Duty::Watch => sampling.timer.set_interval(YOUTH_PERIODS.saturating_mul(period)),
        Duty::Off => {}
    }
}

/// For the handler of the timer's signal.
pub fn on_expiry(thread: &ThreadState, context: &ucontext_t) {
    let (Some(ring), Some(mut sampling)) = (connection::ring(), thread.sampling.get()) else { return };
    sampling.runs_python = sampling.runs_python || python::is_running();
    match sampling.duty {
        Duty::AllTime => sample_all_time(ring, thread, sampling, context),
        Duty::KernelTime => sample_kernel_time(ring, thread, sampling, context),
        Duty::Watch => take_up_duty(ring, thread, sampling, clock::cpu_time()),
        Duty::Off => {}
    }
}

fn sample_all_time(ring: Ring, thread: &ThreadState, mut sampling: Sampling, context: &ucontext_t) {
    let cpu_time = clock::cpu_time();
    let is_first = sampling.stint.sampled == 0;
    let own = if due_duty(ring, &sampling, cpu_time) == Duty::AllTime {
        sampling.stint.sample(sampling.timer.expiries(), ring.header().period_ns, tick_ns(), cpu_time)
    } else {
        sampling.stint.last_sample(cpu_time)
    };
    let amount = if is_first { thread.kind.settle(ring.header(), own) } else { own };
    send_stack(
        ring,
        &thread.stack,
        context,
        Message { cpu_time, ..connection::message(kind::SAMPLE, amount) },
    );
    take_up_duty(ring, thread, sampling, cpu_time);
}

fn sample_kernel_time(ring: Ring, thread: &ThreadState, mut sampling: Sampling, context: &ucontext_t) {
    let (interval, times, period) = (sampling.countdown.missing, clock::times(), ring.header().period_ns);
    let amount = sampling.countdown.advance(times.system, period);
    let tick = tick_ns();
    sampling.between_ticks.look(times, period, tick);
    let between_ticks = if amount > 0 { sampling.between_ticks.take(tick) } else { 0 };
    thread.sampling.set(Some(sampling));
    if amount > 0 {
        let sample = connection::message(kind::KERNEL_SAMPLE, amount);
        send_stack(ring, &thread.stack, context, Message { cpu_time: times.exact, between_ticks, ..sample });
    }
    if sampling.runs_python || !is_on_covered_cpu(ring) {
        take_up_duty(ring, thread, sampling, times.exact);
    } else if sampling.countdown.missing != interval {
        sampling.timer.set_interval(sampling.countdown.missing);
    }
}

/// Call it on a thread that is about to end.
pub fn leave_arrears(thread: &ThreadState) {
    if let (Some(ring), Some(Sampling { duty: Duty::AllTime, stint, .. })) =
        (connection::ring(), thread.sampling.get())
    {
        thread.kind.leave(ring.header(), clock::cpu_time().saturating_sub(stint.start), stint.sampled);
    }
}

/// How many bytes from `sp` up are sure to be there. Of a coroutine's stack, that is only the page in use.
pub fn readable_bytes(own_stack: &Range<u64>, sp: u64) -> usize {
    let end = if own_stack.contains(&sp) { own_stack.end } else { sp.next_multiple_of(PAGE) };
    if sp.is_multiple_of(8) { (end - sp) as usize } else { 0 }
}

fn send_stack(ring: Ring, own_stack: &Range<u64>, context: &ucontext_t, mut sample: Message) {
    let header = ring.header();
    if !(header.from.load(Ordering::Relaxed)..header.until.load(Ordering::Relaxed)).contains(&sample.time) {
        return;
    }
    let sp = copy_registers(context, &mut sample);
    send_from(ring, own_stack, sp, sample);
}

/// Sends `sample` with the calling thread's stack from `sp` up. Returns whether the ring had room.
pub fn send_from(ring: Ring, own_stack: &Range<u64>, sp: u64, sample: Message) -> bool {
    ring.send(sample, |place, capacity| {
        // SAFETY: the ring has lent the place.
        let frames = unsafe { python::put_frames(place) };
        let (place, capacity) = (place.wrapping_add(frames), capacity - PYTHON_BYTES);
        let words = capacity.min(readable_bytes(own_stack, sp)) / 8;
        // Not by `memcpy`: a sanitizer replaces that, and would end the job for reading its guard zones.
        for word in 0..words {
            // SAFETY: the source is stack that is in use, the place has that capacity, and both are aligned.
            unsafe {
                place.cast::<u64>().add(word).write_volatile((sp as *const u64).add(word).read_volatile())
            };
        }
        frames + 8 * words
    })
    .is_some()
}

#[test]
fn only_the_page_in_use_is_read_of_a_stack_that_is_not_the_threads_own() {
    let own = 0x10_0000..0x20_0000;
    let read = [0x1f_0000, 0x50_0ff0, 0x1f_0001].map(|sp| readable_bytes(&own, sp));
    assert_eq!(read, [0x1_0000, 0x10, 0]);
}
