//! A monitor log does not say how many cores its job had, and the reader does not ask its own machine.

use std::path::Path;

use perfloom_format_text_logs::mantid::MantidLog;
use perfloom_input::{Format, ReadOptions};
use perfloom_model::vocabulary::fact;

#[test]
fn the_cores_come_from_the_caller_or_stay_unknown() {
    let log = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../examples/mantid/mantidprofile.txt");
    for assumed_cores in [None, Some(777)] {
        let options = ReadOptions { assumed_cores, ..ReadOptions::default() };
        let profile = MantidLog.read(std::slice::from_ref(&log), &options).unwrap();
        let cores = profile.facts_named(fact::CORES).find_map(|(_, cores)| cores.as_f64());
        assert_eq!(cores, assumed_cores.map(f64::from));
    }
}
