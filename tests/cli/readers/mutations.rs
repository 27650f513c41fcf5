//! Seeded damage. `PROPTEST_CASES` asks for more of it than CI has time for.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

fn cases(usual: usize) -> usize {
    std::env::var("PROPTEST_CASES").map_or(usual, |cases| cases.parse().unwrap())
}

/// Calls `check` with starts of `bytes`: all if there are no more than `most`, or else that many.
pub fn for_cuts(bytes: &[u8], most: usize, mut check: impl FnMut(&[u8])) {
    // An odd step does not keep to the boundaries of records.
    let step = bytes.len().div_ceil(cases(most)) | 1;
    (0..bytes.len()).rev().step_by(step).chain([0]).for_each(|length| check(&bytes[..length]));
}

/// Calls `check` with `count` changed copies of `bytes`. What is packed is changed inside, as the
/// decoder would otherwise be the only one to see it.
pub fn for_changes(bytes: &[u8], count: usize, check: impl Fn(&[u8])) {
    let is_packed = bytes.starts_with(ZSTD_MAGIC);
    let plain = if is_packed { zstd::decode_all(bytes).unwrap() } else { bytes.to_vec() };
    let cases = cases(count) as u32;
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let change = || (any::<Index>(), prop_oneof![any::<u8>(), Just(0), Just(0xff), Just(b'9')]);
    // Many changes find more faults at once, and few get past a reader's first checks.
    let changes = prop_oneof![prop::collection::vec(change(), 1..3), prop::collection::vec(change(), 3..40)];
    let outcome = TestRunner::new(config).run(&changes, |changes| {
        let mut changed = plain.clone();
        changes.iter().for_each(|(at, byte)| *at.get_mut(&mut changed) = *byte);
        check(&if is_packed { zstd::encode_all(&changed[..], 1).unwrap() } else { changed });
        Ok(())
    });
    outcome.unwrap();
}
