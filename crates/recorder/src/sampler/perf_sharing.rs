//! Making up for hardware counters that are shared. The kernel lets events take turns when there are more of
//! them than counters, and each then sees only its part of the job.

/// Less than this comes from reading the events one after another.
const LEAST_FACTOR: f64 = 1.02;

#[derive(Default)]
pub struct Sharing {
    /// For each event, the clock's running time and its own when it was last scaled.
    scaled_at: Vec<[u64; 2]>,
}

impl Sharing {
    /// `running_ns` is for how long the clock, which shares nothing, and then each event has been counting.
    /// Returns the factor for each event's samples since the last call.
    pub fn factors(&mut self, running_ns: &[u64]) -> Vec<f64> {
        let Some((&clock, events)) = running_ns.split_first() else { return Vec::new() };
        self.scaled_at.resize(events.len(), [0; 2]);
        let factor = |(&own, scaled_at): (&u64, &mut [u64; 2])| {
            let [clock_before, own_before] = *scaled_at;
            // An event that has had no turn has no samples, and its next ones stand for this time too.
            if own <= own_before {
                return 1.0;
            }
            *scaled_at = [clock, own];
            let factor = clock.saturating_sub(clock_before) as f64 / (own - own_before) as f64;
            if factor < LEAST_FACTOR { 1.0 } else { factor }
        };
        events.iter().zip(&mut self.scaled_at).map(factor).collect()
    }
}

#[test]
fn an_event_is_scaled_by_the_share_of_the_time_that_it_had_a_counter() {
    let mut sharing = Sharing::default();
    assert_eq!(sharing.factors(&[1000, 999, 250]), [1.0, 4.0]);
    assert_eq!(sharing.factors(&[2000, 1499, 250]), [2.0, 1.0]);
    assert_eq!(sharing.factors(&[3000, 2499, 650]), [1.0, 5.0]);
}
