//! The three things that `avail` lists, as rows.

use std::path::Path;

use perfloom_recorder::hardware::EVENTS;
use perfloom_settings::*;

use super::flags::Avail;

pub struct Row {
    /// The shown cells; the first is the name.
    pub cells: Vec<String>,
    pub categories: Vec<&'static str>,
    pub is_available: bool,
}

pub struct Listing {
    /// What its categories start with in `--list-categories`.
    pub family: &'static str,
    pub titles: Vec<&'static str>,
    pub rows: Vec<Row>,
}

/// A title, whether the column is shown, and its cell for an entry.
type Column<'a, T> = (&'static str, bool, &'a dyn Fn(&T) -> String);

fn listing<T>(
    family: &'static str,
    entries: &[T],
    columns: &[Column<T>],
    class: impl Fn(&T) -> (Vec<&'static str>, bool),
) -> Listing {
    let shown = || columns.iter().filter(|column| column.1);
    let row = |entry| {
        let (categories, is_available) = class(entry);
        Row { cells: shown().map(|column| column.2(entry)).collect(), categories, is_available }
    };
    Listing {
        family,
        titles: shown().map(|column| column.0).collect(),
        rows: entries.iter().map(row).collect(),
    }
}

struct Collector {
    name: &'static str,
    unit: &'static str,
    /// The counters, facts or span categories that it gives.
    identifiers: &'static str,
    /// A file that the kernel must offer.
    needs: &'static str,
    category: &'static str,
    description: &'static str,
}

const fn collector(
    name: &'static str,
    unit: &'static str,
    identifiers: &'static str,
    needs: &'static str,
    category: &'static str,
    description: &'static str,
) -> Collector {
    Collector { name, unit, identifiers, needs, category, description }
}

#[rustfmt::skip]
const COLLECTORS: &[Collector] = &[
    collector("cpu", "percent", "cpu, process_cpu, thread_cpu", "/proc/self/stat", "process_sampling", "CPU time of the tree, of each process and of each thread"),
    collector("memory", "bytes", "rss, virtual, peak_rss, process_rss", "/proc/self/stat", "process_sampling", "Resident, virtual and peak size"),
    collector("threads", "count", "processes, threads, active_threads", "/proc/self/task", "process_sampling", "Processes and threads, and how many of those ran"),
    collector("page_faults", "count", "minor_faults, major_faults", "/proc/self/stat", "process_sampling", "Page faults"),
    collector("context_switches", "count", "context_switches", "/proc/self/schedstat", "process_sampling", "Context switches"),
    collector("run_queue", "ns", "queued", "/proc/self/schedstat", "process_sampling", "Time that threads waited for a core"),
    collector("io", "bytes", "read, written, storage_read, storage_written", "/proc/self/io", "process_sampling", "Bytes read and written, in all and on storage"),
    collector("limits", "text", "cpu_affinity, cpu_limit_cores, memory_limit_bytes, oom_kills", "/proc/self/cgroup", "limits", "CPU affinity, the control group's limits, and out-of-memory kills"),
    collector("perf", "stacks", "CPUTIME (sec), other events", "/proc/sys/kernel/perf_event_paranoid", "sampling", "Call stacks from perf events"),
    collector("timer", "stacks", "CPUTIME (sec)", "/proc/self/fd", "sampling", "Call stacks from timers in a preloaded library"),
    collector("blocked", "stacks", "BLOCKTIME (sec)", "/proc/self/syscall", "sampling", "Call stacks of blocked threads"),
    collector("stamps", "spans", "span", "/", "stamps", "Spans, counters and memory stamps from the stamp library"),
    collector("nvtx", "spans", "nvtx, nvtx:DOMAIN", "/", "stamps", "NVTX ranges and marks"),
    collector("kokkos", "spans", "kokkos-for, kokkos-reduce, kokkos-scan, kokkos-region, kokkos-copy", "/", "stamps", "Kokkos kernels, regions and deep copies"),
    collector("mantid", "spans", "algorithm", "/", "mantid", "Algorithms from a Mantid timing log that the job writes"),
];

impl Avail {
    fn shows_categories(&self) -> bool {
        self.all || self.categories.is_some()
    }

    pub fn list_settings(&self, settings: &Settings, context: &KeyContext) -> Listing {
        let value = |setting: &Setting| match settings.text(setting) {
            text if self.expand_keys && setting.kind == ValueKind::Path => context.expand(text, settings),
            text => text.to_owned(),
        };
        let described = |setting: &Setting| match setting.choices() {
            [] => setting.description.to_owned(),
            choices => format!("{} (one of: {})", setting.description, choices.join(", ")),
        };
        let columns: [Column<Setting>; 6] = [
            ("ENVIRONMENT VARIABLE", true, &Setting::variable),
            ("VALUE", !self.brief, &value),
            ("SOURCE", self.source, &|setting| settings.origin(setting).to_string()),
            ("DATA TYPE", self.all || self.value, &|setting| setting.type_name().to_owned()),
            ("DESCRIPTION", self.all || self.description, &described),
            ("CATEGORIES", self.shows_categories(), &|setting| setting.categories.join(", ")),
        ];
        listing("settings", REGISTRY, &columns, |setting| (setting.categories.to_vec(), true))
    }

    pub fn list_collectors(&self) -> Listing {
        let has_perf = || EVENTS.iter().any(|event| event.name == "cpu-clock" && event.is_available());
        let is_available = |collector: &Collector| {
            Path::new(collector.needs).exists() && (collector.name != "perf" || has_perf())
        };
        let ending = |collector: &Collector| if collector.name == "mantid" { "timing" } else { "rec" };
        let columns: [Column<Collector>; 7] = [
            ("COMPONENT", true, &|collector| collector.name.to_owned()),
            ("AVAILABLE", !self.brief, &|collector| is_available(collector).to_string()),
            ("DATA TYPE", self.all || self.value, &|collector| collector.unit.to_owned()),
            ("STRING IDS", self.all || self.string, &|collector| collector.identifiers.to_owned()),
            ("FILENAME", self.all || self.filename, &|collector| {
                format!("RUN.rRANK.HOST.PID.N.{}", ending(collector))
            }),
            ("DESCRIPTION", self.all || self.description, &|collector| collector.description.to_owned()),
            ("CATEGORIES", self.shows_categories(), &|collector| collector.category.to_owned()),
        ];
        listing("component", COLLECTORS, &columns, |collector| {
            (vec![collector.category], is_available(collector))
        })
    }

    pub fn list_counters(&self) -> Listing {
        let events: Vec<_> = EVENTS.iter().map(|event| (event, event.is_available())).collect();
        let categories = |is_hardware| vec!["CPU", if is_hardware { "hardware" } else { "software" }];
        let columns: [Column<(&perfloom_recorder::hardware::Event, bool)>; 5] = [
            ("HARDWARE COUNTER", true, &|(event, _)| event.name.to_owned()),
            ("AVAILABLE", !self.brief, &|(_, is_available)| is_available.to_string()),
            ("DATA TYPE", self.all || self.value, &|_| "count".to_owned()),
            ("DESCRIPTION", self.all || self.description, &|(event, _)| event.description.to_owned()),
            ("CATEGORIES", self.shows_categories(), &|(event, _)| categories(event.is_hardware()).join(", ")),
        ];
        listing("hw_counters", &events, &columns, |(event, is_available)| {
            (categories(event.is_hardware()), *is_available)
        })
    }
}

/// The output keys, with their values if `values` is given.
pub fn list_keys(values: Option<(&Settings, &KeyContext)>) -> Listing {
    let value = |key: &str| {
        let example = key
            .replace("<N>", "0")
            .replace("env{NAME", "env{USER")
            .replace("cfg{NAME", "cfg{PERFLOOM_VERBOSE");
        values.map(|(settings, context)| context.expand(&example, settings)).unwrap_or_default()
    };
    let columns: [Column<(&str, &str)>; 3] = [
        ("KEY", true, &|key| key.0.to_owned()),
        ("VALUE", values.is_some(), &|key| value(key.0)),
        ("MEANING", true, &|key| key.1.to_owned()),
    ];
    listing("keys", OUTPUT_KEYS, &columns, |_| (Vec::new(), true))
}
