//! Finds the collective operations among spans, by the names that MPI, NCCL, RCCL and gloo give them.

use crate::codes::{CollectiveKind, ValueKind};
use crate::ids::{Id, LabelId, SpanId, StrId};
use crate::profile::Profile;
use crate::tables::Collective;

/// What comes before the operation in the name of a call or a kernel, in lower case.
const PREFIXES: [&str; 7] =
    ["mpi_", "pmpi_", "ncclkernel_", "nccldevkernel_", "rcclkernel_", "gloo:", "mpi:"];

/// In lower case. A name that begins with another one comes before it, and `None` is no collective.
const OPERATIONS: [(&str, Option<CollectiveKind>); 17] = [
    ("barrier", Some(CollectiveKind::BARRIER)),
    ("bcast", Some(CollectiveKind::BROADCAST)),
    ("broadcast", Some(CollectiveKind::BROADCAST)),
    ("reduce_local", None),
    ("reduce_scatter", Some(CollectiveKind::REDUCE_SCATTER)),
    ("reducescatter", Some(CollectiveKind::REDUCE_SCATTER)),
    ("reduce", Some(CollectiveKind::REDUCE)),
    ("allreduce", Some(CollectiveKind::ALL_REDUCE)),
    ("all_reduce", Some(CollectiveKind::ALL_REDUCE)),
    ("all_gather", Some(CollectiveKind::ALL_GATHER)),
    ("all_to_all", Some(CollectiveKind::ALL_TO_ALL)),
    ("gather", Some(CollectiveKind::GATHER)),
    ("allgather", Some(CollectiveKind::ALL_GATHER)),
    ("scatter", Some(CollectiveKind::SCATTER)),
    ("alltoall", Some(CollectiveKind::ALL_TO_ALL)),
    ("scan", Some(CollectiveKind::SCAN)),
    ("exscan", Some(CollectiveKind::SCAN)),
];

/// The attributes that PyTorch's profiler puts on the kernel of a collective.
const COMMUNICATOR_KEY: &str = "Process Group Name";
const SEQUENCE_KEY: &str = "Seq";
const ELEMENTS_KEY: &str = "In msg nelems";
const ELEMENT_TYPE_KEY: &str = "dtype";

/// The bytes in one element of each of PyTorch's types.
#[rustfmt::skip]
const ELEMENT_SIZES: [(&str, u64); 14] = [
    ("Bool", 1), ("Byte", 1), ("Char", 1), ("Float8_e4m3fn", 1), ("Float8_e5m2", 1), ("Short", 2), ("Half", 2),
    ("BFloat16", 2), ("Int", 4), ("Float", 4), ("Long", 8), ("Double", 8), ("ComplexFloat", 8),
    ("ComplexDouble", 16),
];

fn kind_of(name: &str) -> Option<CollectiveKind> {
    let name = name.to_ascii_lowercase();
    let name = name.strip_prefix("void ").unwrap_or(&name);
    let operation = PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix))?;
    // MPI's non-blocking forms have an `i` in front, which no operation begins with.
    let operation = operation.strip_prefix('i').unwrap_or(operation);
    OPERATIONS.iter().find(|(known, _)| operation.starts_with(known))?.1
}

/// The kind of an MPI call that is known to be a collective, by its name in C.
pub fn kind_of_call(name: &str) -> CollectiveKind {
    match name {
        "MPI_Init" | "MPI_Init_thread" => CollectiveKind::INIT,
        "MPI_Finalize" => CollectiveKind::FINALIZE,
        "MPI_Win_fence" => CollectiveKind::BARRIER,
        _ => kind_of(name).unwrap_or(CollectiveKind::HANDLE),
    }
}

fn describe(profile: &Profile, span: SpanId, kind: CollectiveKind) -> Collective {
    let text = |key| profile.attribute_row(span, key).map_or(StrId::EMPTY, |attribute| attribute.text);
    let count = |key| {
        let attribute = profile.attribute_row(span, key)?;
        let is_whole = matches!(attribute.kind, ValueKind::INT | ValueKind::UNSIGNED);
        (is_whole && attribute.number as i64 >= 0).then_some(attribute.number)
    };
    let element_type = &profile.strings[text(ELEMENT_TYPE_KEY)];
    let element_size = ELEMENT_SIZES.iter().find(|(name, _)| *name == element_type);
    let bytes = element_size.and_then(|(_, size)| count(ELEMENTS_KEY)?.checked_mul(*size));
    let (communicator, sequence) = (text(COMMUNICATOR_KEY), count(SEQUENCE_KEY).into());
    Collective { span, kind, communicator, sequence, bytes: bytes.into(), ..Collective::default() }
}

/// Adds a row for each span of `labels` that is a collective and has none. A wrapper and the call that
/// it wraps, such as `MPI_Barrier` and `PMPI_Barrier`, count once.
pub(super) fn find(profile: &mut Profile, labels: &[LabelId]) {
    let mut kinds = vec![None; profile.labels.len()];
    for &label in labels.iter().filter(|&&label| profile.labels.activity[label].is_mpi()) {
        kinds[label.index()] = kind_of(&profile.strings[profile.labels.name[label]]);
    }
    if kinds.iter().all(Option::is_none) {
        return;
    }
    let kind_of_span = |span: SpanId| kinds[profile.spans.label[span].index()];
    let found = profile.spans.ids().filter_map(|span| {
        let kind = kind_of_span(span)?;
        let is_wrapped = profile.spans.parent[span].get().and_then(kind_of_span).is_some();
        let is_listed = profile.collectives.span.binary_search(&span).is_ok();
        (!is_wrapped && !is_listed).then(|| describe(profile, span, kind))
    });
    let found: Vec<Collective> = found.collect();
    // A trace of MPI lists millions of collectives itself, and copying them would raise the peak of memory.
    if found.is_empty() {
        return;
    }
    let mut all: Vec<Collective> = profile.collectives.rows().chain(found).collect();
    all.sort_by_key(|collective| collective.span);
    profile.collectives = all.into_iter().collect();
}

#[test]
fn calls_and_kernels_of_every_form_are_known() {
    let cases = [
        ("MPI_Allreduce", Some(CollectiveKind::ALL_REDUCE)),
        ("PMPI_Iallgatherv", Some(CollectiveKind::ALL_GATHER)),
        ("MPI_Reduce_scatter_block", Some(CollectiveKind::REDUCE_SCATTER)),
        ("ncclDevKernel_Broadcast_RING_LL(ncclDevComm*)", Some(CollectiveKind::BROADCAST)),
        ("ncclKernel_SendRecv_RING_SIMPLE_Sum_int8_t", None),
        ("MPI_Reduce_local", None),
        ("MPI_Isend", None),
    ];
    for (name, expected) in cases {
        assert_eq!(kind_of(name), expected, "{name}");
    }
}
