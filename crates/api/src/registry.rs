//! The formats that are read.

use perfloom_input::Format;

/// A file is of the first format that recognises it.
pub(crate) const FORMATS: &[&dyn Format] = &[
    &perfloom_format_recording::Recording,
    &perfloom_format_hpctoolkit::Measurement,
    &perfloom_format_hpctoolkit::Database,
    &perfloom_format_hpctoolkit::Experiment,
    &perfloom_format_otf2::Otf2Trace,
    &perfloom_format_traces::rocpd::RocpdDatabase,
    &perfloom_format_traces::nsight::NsightExport,
    &perfloom_format_traces::perfetto::PerfettoTrace,
    &perfloom_format_traces::chrome::ChromeTrace,
    &perfloom_format_legion::LegionLog,
    &perfloom_format_text_logs::mantid::MantidLog,
    &perfloom_format_text_logs::sprof::SprofFile,
    &perfloom_format_legion::viewer::Archive,
    &perfloom_format_stacks::perf::PerfData,
    &perfloom_format_stacks::pprof::PprofProfile,
    &perfloom_format_stacks::folded::FoldedStacks,
];

/// A store is a directory that the model opens, so it has no [`Format`].
pub(crate) const STORE: &str = "store";

/// The name of everything that is read, as a listing of inputs gives it.
pub fn format_names() -> impl Iterator<Item = &'static str> {
    FORMATS.iter().map(|format| format.name()).chain([STORE])
}

pub(crate) fn known_formats() -> String {
    let names: Vec<String> = FORMATS.iter().map(|format| format!("{}s", format.name())).collect();
    format!("{} and {STORE}s", names.join(", "))
}
