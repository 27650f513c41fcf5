use perfloom_model::align::correct_clocks;
use perfloom_model::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const SECOND: Nanos = 1_000_000_000;

/// What a rank's clock reads at true time 0, and how much faster it runs.
type Fault = (Nanos, f64);

fn reading((offset, drift): Fault, time: Nanos) -> Logged {
    Logged(offset + time + (time as f64 * drift) as Nanos)
}

/// Messages are `(sender, receiver, sent, latency)` in true time. Each rank has a span at true time 0.
fn run(faults: &[Fault], messages: &[(usize, usize, Nanos, Nanos)]) -> Profile {
    let mut builder = Builder::new("test");
    let label = builder.label("handle", "", Role::WORK);
    let mut rank = |(rank, &fault)| {
        let clock = builder.clock(Rank(rank));
        let process = builder.process(None, "rank", clock);
        builder.span(process, label, reading(fault, 0), reading(fault, 0));
        process
    };
    let tracks: Vec<TrackId> = (0..).zip(faults).map(&mut rank).collect();
    for &(from, to, sent, latency) in messages {
        let received = reading(faults[to], sent + latency);
        let span = builder.span(tracks[to], label, received, received);
        let (sender, sent) = (ClockId(from as u32).into(), reading(faults[from], sent));
        builder.messages.push(Message { span, sender, sent: sent.into(), received, ..Message::default() });
    }
    let mut profile = builder.finish().unwrap();
    correct_clocks(&mut profile, &Default::default());
    profile
}

fn impossible(profile: &Profile) -> usize {
    let sent = |message: &Message| profile.place(profile.sent(message));
    profile.messages.rows().filter(|message| profile.placed(message.span).0 < sent(message)).count()
}

/// How far `rank` is placed from rank 0 at a true time.
fn miss(profile: &Profile, faults: &[Fault], rank: usize, time: Nanos) -> Nanos {
    let place =
        |rank| TimeMap::new(profile.clocks.get(ClockId::new(rank))).place(reading(faults[rank], time));
    (place(rank) - place(0)).abs()
}

fn ping_pong(latency: Nanos) -> Vec<(usize, usize, Nanos, Nanos)> {
    (0..=100)
        .flat_map(|step| [(0, 1, step * SECOND / 10, latency), (1, 0, step * SECOND / 10, latency)])
        .collect()
}

#[test]
fn equal_latencies_give_the_offset_and_drift_exactly_and_the_latency_as_the_error() {
    let faults = [(0, 0.0), (3600 * SECOND, 80e-6)];
    let profile = run(&faults, &ping_pong(10_000));
    let clock = profile.clocks.get(ClockId(1));
    assert_eq!((clock.method, impossible(&profile)), (ClockMethod::MESSAGES, 0));
    assert!([0, 10 * SECOND].iter().all(|&time| miss(&profile, &faults, 1, time) < 20), "{clock:?}");
    assert!((10_000..10_500).contains(&clock.error), "{clock:?}");
}

#[test]
fn clocks_that_fit_stay_where_they_are() {
    let clock = run(&[(0, 0.0), (4_000, 0.0)], &ping_pong(10_000)).clocks.get(ClockId(1));
    assert_eq!((clock.method, clock.offset, clock.drift), (ClockMethod::AS_LOGGED, 0, 0.0));
    assert!((14_000..14_500).contains(&clock.error), "{clock:?}");
}

#[test]
fn messages_in_one_direction_give_no_error() {
    let faults = [(5 * SECOND, 0.0), (0, 0.0), (2 * SECOND, 0.0)];
    let profile = run(&faults, &[(0, 1, 0, 500), (0, 1, SECOND, 100), (2, 1, SECOND, 9)]);
    assert_eq!((impossible(&profile), profile.clocks.error[ClockId(1)]), (0, -1));
}

#[test]
fn a_clock_that_jumped_is_brought_close_and_its_error_covers_the_jump() {
    let jump = |(from, to, sent, latency): (usize, usize, Nanos, Nanos)| match sent > 5 * SECOND {
        true => (from, to, sent, latency + if from == 0 { 300_000 } else { -300_000 }),
        false => (from, to, sent, latency),
    };
    let faults = [(0, 0.0), (SECOND, 0.0)];
    let profile = run(&faults, &ping_pong(10_000).into_iter().map(jump).collect::<Vec<_>>());
    assert!(miss(&profile, &faults, 1, 5 * SECOND) < 300_000);
    assert!((300_000..3_000_000).contains(&profile.clocks.error[ClockId(1)]));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_truth_lies_within_the_error_and_no_message_is_impossible(
        faults in prop::collection::vec((0..100 * SECOND, -2e-4..2e-4), 2..9),
        chatter in prop::collection::vec((0..8usize, 1..8usize, 0..10 * SECOND, 1_000..300_000i64), 0..200),
    ) {
        let ranks = faults.len();
        // A ring, twice round, ties every rank to every other in both directions.
        let ring = (0..2 * ranks).map(|at| (at % ranks, (at + 1) % ranks, (at / ranks) as Nanos * 9 * SECOND, 50_000));
        let chatter = chatter.into_iter().map(|(from, hops, sent, latency)| (from % ranks, (from + hops) % ranks, sent, latency));
        let profile = run(&faults, &ring.chain(chatter).collect::<Vec<_>>());
        prop_assert_eq!(impossible(&profile), 0);
        prop_assert!(profile.spans.ids().all(|span| profile.placed(span).0 >= 0));
        for rank in 1..ranks {
            let error = profile.clocks.error[ClockId::new(rank)];
            prop_assert!([0, 9 * SECOND].iter().all(|&time| miss(&profile, &faults, rank, time) <= error));
            prop_assert!(error < 20_000_000, "{error}");
        }
    }
}

#[test]
fn errors_carry_over_to_another_tools_files_only_on_one_host() {
    let on = |host: &str| {
        let mut builder = Builder::new("test");
        builder.frame.epoch_ns = Some(SECOND);
        let clock = builder.clocks.push(Clock { error: 7, ..Clock::as_logged(Rank(0)) });
        builder.host(host, clock);
        builder.finish().unwrap()
    };
    let errors = merge(vec![on("node1"), on("node1.cluster"), on("node2")]).unwrap().clocks.error;
    assert_eq!(*errors, [7, 7, -1]);
}
