//! What a span is, by the categories and names that PyTorch, ROCm's tools and clang give.

use perfloom_model::Role;
use perfloom_model::meaning::activities::waits_for_device;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SliceKind {
    Work,
    /// A node of the backward pass of PyTorch.
    BackwardStep,
    Annotation,
    Profiler,
    Kernel,
    /// A copy or a fill.
    Transfer,
    /// A call into a GPU's runtime.
    Call,
    /// A call that may state the size which its transfer lacks.
    CopyCall,
    /// A call that returns when the device's work is done.
    SyncCall,
    /// A call of MPI whose messages and collectives are known.
    MpiCall,
    /// PyTorch's note on the device's side of what a call synchronised with.
    SyncMarker,
    /// A range that only encloses other spans, or sums them up.
    Summary,
    /// The range in which a profiler was on.
    Session,
    /// A summary if clang wrote it, which only the end of the file tells.
    Total,
    /// A function that was on a sampled stack.
    Frame,
}

/// The category of sampled frames, for rocprof-sys and for us.
pub const SAMPLED: &str = "timer_sampling";

/// The category of the frames that rocprof-sys samples by a hardware counter.
pub const SAMPLED_BY_OVERFLOW: &str = "overflow_sampling";

/// The instants with which PyTorch's profiler opens and closes its own work.
pub const PROFILER_MARKS: [&str; 2] = ["Iteration Start: PyTorch Profiler", "Record Window End"];

/// The categories in which every span is a call into a device's runtime or driver.
#[rustfmt::skip]
const CALL_CATEGORIES: [&str; 9] = [
    "cuda_runtime", "cuda_driver", "xpu_runtime", "xpu_driver", "mtia_runtime", "privateuse1_runtime",
    "privateuse1_driver", "hip", "hsa",
];

impl SliceKind {
    pub fn of(name: &str, category: &str) -> Self {
        let category = category.to_ascii_lowercase();
        match category.strip_prefix("rocm_").unwrap_or(&category) {
            "" if name.starts_with("Total ") => Self::Total,
            "kernel" | "kernel_dispatch" | "device_hip" => Self::Kernel,
            "gpu_memcpy" | "gpu_memset" | "memcpy" | "memset" | "memory_copy" => Self::Transfer,
            "mtia_ccp_events" => Self::on_device(name),
            "cuda_sync" | "xpu_sync" => Self::SyncMarker,
            "gpu_user_annotation" | "mtia_insight" => Self::Summary,
            "trace" if name.starts_with("PyTorch Profiler") => Self::Session,
            _ if name.starts_with("ProfilerStep#") => Self::Summary,
            _ if name.starts_with("autograd::engine::evaluate_function") => Self::BackwardStep,
            "user_annotation" => Self::Annotation,
            "overhead" => Self::Profiler,
            SAMPLED | SAMPLED_BY_OVERFLOW => Self::Frame,
            other if other.starts_with("marker_") => Self::Annotation,
            other if CALL_CATEGORIES.contains(&other) => Self::of_call(name),
            "runtime" if is_runtime_function(name) => Self::of_call(name),
            other if other.contains("_api") && (other.starts_with("hip_") || other.starts_with("hsa_")) => {
                Self::of_call(name)
            }
            _ => Self::Work,
        }
    }

    /// The manifest of our own export has the roles, so only frames need telling apart.
    pub fn of_restored(category: &str, role: Role) -> Self {
        if role == Role::BYSTANDER && Self::of("", category) == Self::Frame {
            Self::Frame
        } else {
            Self::Work
        }
    }

    pub fn of_call(name: &str) -> Self {
        // Freeing device memory waits for the device.
        if waits_for_device(name) || matches!(name, "cudaFree" | "hipFree") {
            Self::SyncCall
        } else if name.contains("Memcpy") || name.contains("Memset") {
            Self::CopyCall
        } else {
            Self::Call
        }
    }

    /// For a span that is known only to have run on a device.
    pub fn on_device(name: &str) -> Self {
        const TRANSFERS: [&str; 9] = [
            "memcpy",
            "memset",
            "async-copy",
            "copyhostto",
            "copydeviceto",
            "copybuffer",
            "fillbuffer",
            "hipmemcpy",
            "dma_request",
        ];
        const WAITS: [&str; 6] =
            ["barrier", "marker", "<barrier packet>", "event_record", "event_wait", "stream_wait"];
        let name = name.to_ascii_lowercase();
        if TRANSFERS.iter().any(|start| name.starts_with(start)) {
            Self::Transfer
        } else if WAITS.contains(&name.as_str()) {
            Self::Summary
        } else {
            Self::Kernel
        }
    }

    /// For a span whose file gives it no category.
    pub fn category(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Transfer => "gpu_memcpy",
            Self::Summary => "summary",
            _ if self.is_call() => "runtime",
            _ => "",
        }
    }

    pub fn role(self) -> Role {
        match self {
            Self::Work | Self::BackwardStep | Self::Total => Role::WORK,
            Self::Annotation => Role::ANNOTATION,
            Self::Profiler => Role::PROFILER,
            Self::Kernel => Role::KERNEL,
            Self::Transfer => Role::TRANSFER,
            Self::Call | Self::CopyCall | Self::SyncCall => Role::RUNTIME_CALL,
            Self::MpiCall => Role::MPI_CALL,
            Self::SyncMarker | Self::Summary | Self::Session | Self::Frame => Role::BYSTANDER,
        }
    }

    pub fn is_on_device(self) -> bool {
        matches!(self, Self::Kernel | Self::Transfer)
    }

    pub fn is_call(self) -> bool {
        self.role() == Role::RUNTIME_CALL
    }

    /// Whether its details are needed even where attributes are not.
    pub fn needs_details(self) -> bool {
        matches!(self, Self::Transfer | Self::CopyCall | Self::Frame)
    }
}

pub fn is_runtime_function(name: &str) -> bool {
    ["cuda", "hip", "hsa_"].iter().any(|runtime| name.starts_with(runtime))
        || name.strip_prefix("cu").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase()))
}
