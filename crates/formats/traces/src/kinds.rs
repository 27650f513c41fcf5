//! What a span is, by the categories and names that PyTorch, ROCm's tools and clang give.

use perfloom_model::Role;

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
    /// PyTorch's note on the device's side of what a call synchronised with.
    SyncMarker,
    /// A range that only encloses other spans, or sums them up.
    Summary,
    /// A summary if clang wrote it, which only the end of the file tells.
    Total,
    /// A function that was on a sampled stack.
    Frame,
}

/// The category of sampled frames, for rocprof-sys and for us.
pub const SAMPLED: &str = "timer_sampling";

impl SliceKind {
    pub fn of(name: &str, category: &str) -> Self {
        let category = category.to_ascii_lowercase();
        match category.strip_prefix("rocm_").unwrap_or(&category) {
            "" if name.starts_with("Total ") => Self::Total,
            "kernel" | "kernel_dispatch" | "device_hip" => Self::Kernel,
            "gpu_memcpy" | "gpu_memset" | "memcpy" | "memset" | "memory_copy" => Self::Transfer,
            "cuda_sync" => Self::SyncMarker,
            "gpu_user_annotation" => Self::Summary,
            "trace" if name.starts_with("PyTorch Profiler") => Self::Summary,
            _ if name.starts_with("ProfilerStep#") => Self::Summary,
            _ if name.starts_with("autograd::engine::evaluate_function") => Self::BackwardStep,
            "user_annotation" => Self::Annotation,
            "overhead" => Self::Profiler,
            SAMPLED | "overflow_sampling" => Self::Frame,
            other if other.starts_with("marker_") => Self::Annotation,
            "cuda_runtime" | "cuda_driver" | "xpu_runtime" | "hip" | "hsa" => Self::of_call(name),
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
        if name.contains("Synchronize") || matches!(name, "cudaFree" | "hipFree") {
            Self::SyncCall
        } else if name.contains("Memcpy") || name.contains("Memset") {
            Self::CopyCall
        } else {
            Self::Call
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
            Self::SyncMarker | Self::Summary | Self::Frame => Role::BYSTANDER,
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
}
