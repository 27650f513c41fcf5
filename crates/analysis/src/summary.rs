//! The run's key figures, each present only where it applies.

use std::collections::BTreeSet;

use arrow_array::RecordBatch;
use perfloom_model::Profile;
use perfloom_model::vocabulary::{counter, fact};

use crate::balance::Efficiencies;
use crate::resources::{self, Job, most, sum};
use crate::stamps::leak;
use crate::table::Table;

pub fn table(profile: &Profile) -> RecordBatch {
    let nonzero = |count: usize| (count > 0).then(|| count.to_string());
    let jobs = resources::jobs(profile);
    let decimal = |value: Option<f64>| {
        value.filter(|value| value.is_finite()).map(|value| ((value * 1e9).round() / 1e9).to_string())
    };
    let whole = |value: Option<f64>| decimal(value.map(f64::round));
    let amount = |name| whole(sum(&jobs, |job| job.amount(name)));
    let worst = |key| whole(most(&jobs, |job| job.number(key)));
    let efficiencies = Efficiencies::of(profile);
    let efficiency = |figure: fn(Efficiencies) -> Option<f64>| decimal(efficiencies.and_then(figure));
    let figures = [
        ("format", Some(profile.frame.formats.join(", "))),
        ("epoch_ns", profile.epoch_ns().map(|epoch| epoch.to_string())),
        ("duration_ns", Some(profile.duration().to_string())),
        ("spans", Some(span_count(profile).to_string())),
        ("marks", nonzero(profile.shown_tracks().map(|track| profile.marks_of(track).count()).sum())),
        ("samples", nonzero(profile.samples.len())),
        ("sampler", samplers(profile)),
        ("contexts", nonzero(profile.contexts.len())),
        ("ranks", nonzero(profile.ranks().len())),
        ("cpu_seconds", decimal(sum(&jobs, Job::cpu_seconds))),
        ("cores", decimal(sum(&jobs, |job| job.number(fact::CORES)))),
        ("fill_factor_percent", decimal(resources::fill_factor(&jobs))),
        ("load_balance", efficiency(|it| Some(it.load_balance))),
        ("communication_efficiency", efficiency(|it| Some(it.communication))),
        ("serialization_efficiency", efficiency(|it| it.serialization)),
        ("transfer_efficiency", efficiency(|it| it.transfer)),
        ("parallel_efficiency", efficiency(|it| Some(it.parallel))),
        ("peak_rss_bytes", whole(most(&jobs, Job::peak_rss))),
        ("memory_limit_bytes", worst(fact::MEMORY_LIMIT)),
        ("read_bytes", amount(counter::READ)),
        ("write_bytes", amount(counter::WRITTEN)),
        ("storage_read_bytes", amount(counter::STORAGE_READ)),
        ("storage_write_bytes", amount(counter::STORAGE_WRITTEN)),
        ("minor_faults", amount(counter::MINOR_FAULTS)),
        ("major_faults", amount(counter::MAJOR_FAULTS)),
        ("context_switches", amount(counter::CONTEXT_SWITCHES)),
        ("leak_bytes_per_event", decimal(leak::steepest(profile).map(|leak| leak.bytes_per_event))),
        ("exit_code", worst(fact::EXIT_CODE)),
        ("exit_signal", worst(fact::EXIT_SIGNAL)),
        ("oom_killed", worst(fact::OOM_KILLED)),
    ];
    let rows: Vec<(&str, String)> =
        figures.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
    Table::of(&rows).text("key", |&(key, _)| key).text("value", |(_, value)| value).finish()
}

/// Ranks may differ, as their hosts do.
fn samplers(profile: &Profile) -> Option<String> {
    let names: BTreeSet<&str> =
        profile.facts_named(fact::SAMPLER).filter_map(|(_, value)| value.as_text()).collect();
    (!names.is_empty()).then(|| Vec::from_iter(names).join(", "))
}

pub fn span_count(profile: &Profile) -> usize {
    profile.shown_tracks().map(|track| profile.spans_of(track).len()).sum()
}
