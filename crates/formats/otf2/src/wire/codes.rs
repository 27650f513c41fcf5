//! The numbers that the format gives to kinds of record and to the values of its enumerations.

/// Declares a module of byte constants.
macro_rules! codes {
    ($($(#[$doc:meta])* $module:ident { $($name:ident = $number:literal,)* })*) => {
        $($(#[$doc])* pub mod $module { $(pub const $name: u8 = $number;)* })*
    };
}

codes! {
    /// The records of the global definition file.
    definition {
        CLOCK_PROPERTIES = 5,
        PARADIGM = 6,
        STRING = 10,
        ATTRIBUTE = 11,
        SYSTEM_TREE_NODE = 12,
        LOCATION_GROUP = 13,
        LOCATION = 14,
        REGION = 15,
        CALLSITE = 16,
        GROUP = 18,
        METRIC_MEMBER = 19,
        METRIC_CLASS = 20,
        METRIC_INSTANCE = 21,
        COMM = 22,
        PARAMETER = 23,
        RMA_WIN = 24,
        SYSTEM_TREE_NODE_DOMAIN = 27,
        LOCATION_GROUP_PROPERTY = 28,
        LOCATION_PROPERTY = 29,
        SOURCE_CODE_LOCATION = 33,
        CALLING_CONTEXT = 34,
        IO_REGULAR_FILE = 38,
        IO_DIRECTORY = 39,
        IO_HANDLE = 40,
        INTER_COMM = 43,
    }

    /// The records of a location's own definition file that its events depend on.
    local {
        MAPPING_TABLE = 5,
        CLOCK_OFFSET = 6,
    }

    /// The records of an event file.
    event {
        TIMESTAMP = 5,
        ATTRIBUTE_LIST = 6,
        BUFFER_FLUSH = 10,
        MEASUREMENT_ON_OFF = 11,
        ENTER = 12,
        LEAVE = 13,
        MPI_SEND = 14,
        MPI_ISEND = 15,
        MPI_ISEND_COMPLETE = 16,
        MPI_IRECV_REQUEST = 17,
        MPI_RECV = 18,
        MPI_IRECV = 19,
        MPI_REQUEST_TEST = 20,
        MPI_REQUEST_CANCELLED = 21,
        MPI_COLLECTIVE_BEGIN = 22,
        MPI_COLLECTIVE_END = 23,
        OMP_FORK = 24,
        OMP_JOIN = 25,
        OMP_ACQUIRE_LOCK = 26,
        OMP_RELEASE_LOCK = 27,
        OMP_TASK_CREATE = 28,
        OMP_TASK_SWITCH = 29,
        OMP_TASK_COMPLETE = 30,
        METRIC = 31,
        PARAMETER_STRING = 32,
        PARAMETER_INT = 33,
        PARAMETER_UNSIGNED_INT = 34,
        RMA_WIN_CREATE = 35,
        RMA_WIN_DESTROY = 36,
        RMA_COLLECTIVE_BEGIN = 37,
        RMA_COLLECTIVE_END = 38,
        RMA_GROUP_SYNC = 39,
        RMA_WAIT_CHANGE = 45,
        RMA_PUT = 46,
        RMA_ATOMIC = 48,
        RMA_OP_COMPLETE_BLOCKING = 49,
        RMA_OP_COMPLETE_REMOTE = 52,
        THREAD_FORK = 53,
        THREAD_JOIN = 54,
        THREAD_TEAM_BEGIN = 55,
        THREAD_TEAM_END = 56,
        THREAD_ACQUIRE_LOCK = 57,
        THREAD_RELEASE_LOCK = 58,
        THREAD_TASK_CREATE = 59,
        THREAD_TASK_COMPLETE = 61,
        THREAD_CREATE = 62,
        THREAD_BEGIN = 63,
        THREAD_WAIT = 64,
        THREAD_END = 65,
        CALLING_CONTEXT_ENTER = 66,
        CALLING_CONTEXT_LEAVE = 67,
        CALLING_CONTEXT_SAMPLE = 68,
        IO_CREATE_HANDLE = 69,
        IO_CHANGE_STATUS_FLAGS = 73,
        IO_DELETE_FILE = 74,
        IO_OPERATION_BEGIN = 75,
        IO_OPERATION_TEST = 76,
        IO_OPERATION_ISSUED = 77,
        IO_OPERATION_COMPLETE = 78,
        IO_OPERATION_CANCELLED = 79,
        IO_ACQUIRE_LOCK = 80,
        IO_TRY_LOCK = 82,
        PROGRAM_BEGIN = 83,
        PROGRAM_END = 84,
        NON_BLOCKING_COLLECTIVE_REQUEST = 85,
        NON_BLOCKING_COLLECTIVE_COMPLETE = 86,
        COMM_CREATE = 87,
        COMM_DESTROY = 88,
        MPI_PROBE = 89,
        MPI_MRECV = 90,
        MPI_IMRECV_REQUEST = 91,
        MPI_IMRECV = 92,
    }

    /// Which references a mapping table translates.
    mapping {
        STRING = 0,
        ATTRIBUTE = 1,
        REGION = 3,
        METRIC = 5,
        COMM = 6,
        PARAMETER = 7,
        RMA_WIN = 8,
        SOURCE_CODE_LOCATION = 9,
        CALLING_CONTEXT = 10,
        IO_HANDLE = 13,
    }

    /// The types of attributes, properties and metrics. All from `STRING` on are references.
    value_type {
        UINT8 = 1,
        UINT16 = 2,
        UINT32 = 3,
        UINT64 = 4,
        INT8 = 5,
        INT16 = 6,
        INT32 = 7,
        INT64 = 8,
        FLOAT = 9,
        DOUBLE = 10,
        STRING = 11,
        SOURCE_CODE_LOCATION = 20,
    }

    /// The programming model, or the kind of instrumentation, that a region or a group belongs to.
    paradigm {
        UNKNOWN = 0,
        USER = 1,
        COMPILER = 2,
        OPENMP = 3,
        MPI = 4,
        CUDA = 5,
        MEASUREMENT_SYSTEM = 6,
        PTHREAD = 7,
        SHMEM = 13,
        OPENACC = 18,
        OPENCL = 19,
        HIP = 23,
        KOKKOS = 24,
        OPENMP_TARGET = 25,
    }

    /// What a region does within its paradigm.
    region_role {
        FUNCTION = 1,
        WRAPPER = 2,
        CODE = 4,
        CRITICAL = 12,
        BARRIER = 15,
        IMPLICIT_BARRIER = 16,
        ORDERED = 18,
        TASK_CREATE = 21,
        TASK_WAIT = 22,
        COLL_ONE2ALL = 23,
        COLL_ALL2ONE = 24,
        COLL_ALL2ALL = 25,
        COLL_OTHER = 26,
        FILE_IO = 27,
        POINT2POINT = 28,
        DATA_TRANSFER = 30,
        ARTIFICIAL = 31,
        THREAD_CREATE = 32,
        THREAD_WAIT = 33,
        ALLOCATE = 35,
        DEALLOCATE = 36,
        REALLOCATE = 37,
        FILE_IO_METADATA = 38,
        KERNEL = 40,
    }

    /// What the members of a group are.
    group_type {
        REGIONS = 2,
        COMM_LOCATIONS = 4,
        COMM_GROUP = 5,
        COMM_SELF = 6,
    }

    location_type {
        CPU_THREAD = 1,
        ACCELERATOR_STREAM = 2,
        METRIC = 3,
    }

    location_group_type {
        PROCESS = 1,
        ACCELERATOR = 2,
    }

    /// What a node of the system tree is.
    domain {
        MACHINE = 0,
        SHARED_MEMORY = 1,
    }

    collective_op {
        BARRIER = 0,
        BCAST = 1,
        GATHER = 2,
        GATHERV = 3,
        SCATTER = 4,
        SCATTERV = 5,
        ALLGATHER = 6,
        ALLGATHERV = 7,
        ALLTOALL = 8,
        ALLTOALLV = 9,
        ALLTOALLW = 10,
        ALLREDUCE = 11,
        REDUCE = 12,
        REDUCE_SCATTER = 13,
        SCAN = 14,
        EXSCAN = 15,
        REDUCE_SCATTER_BLOCK = 16,
        CREATE_HANDLE = 17,
    }

    /// What a metric's value means, and for which time it holds.
    metric_mode {
        ACCUMULATED_START = 0,
        ACCUMULATED_POINT = 16,
        ABSOLUTE_POINT = 17,
        ABSOLUTE_LAST = 33,
        ABSOLUTE_NEXT = 49,
    }

    /// What the values of a metric instance describe.
    metric_scope {
        LOCATION = 0,
        LOCATION_GROUP = 1,
    }

    /// When a class of metrics is recorded.
    metric_occurrence {
        ASYNCHRONOUS = 2,
    }

    /// What may record a class of metrics.
    recorder_kind {
        ABSTRACT = 1,
    }

    /// Where the values of a metric come from.
    metric_type {
        OTHER = 0,
    }

    /// What the members of a paradigm are.
    paradigm_class {
        PROCESS = 0,
    }

    /// The types of group in OTF2 1.0, which a definition still holds in front of its members.
    old_group_type {
        REGIONS = 2,
        MPI_GROUP = 4,
        MPI_LOCATIONS = 6,
    }

    /// The base of the exponent that scales a metric.
    base {
        BINARY = 0,
        DECIMAL = 1,
    }
}

/// The flag of a group whose ranks, in events, are already those of the whole job.
pub const GLOBAL_MEMBERS: u32 = 1;

/// In a collective on an inter-communicator, the root names itself so.
pub const ROOT_IS_SELF: u32 = u32::MAX - 1;

/// The oldest events that hold one integer have no length, as the integer states its own size.
#[inline]
pub fn event_has_length(kind: u8) -> bool {
    !matches!(
        kind,
        event::ENTER
            | event::LEAVE
            | event::MPI_ISEND_COMPLETE
            | event::MPI_IRECV_REQUEST
            | event::MPI_REQUEST_TEST
            | event::MPI_REQUEST_CANCELLED
            | event::OMP_FORK
            | event::OMP_TASK_CREATE
            | event::OMP_TASK_SWITCH
            | event::OMP_TASK_COMPLETE
    )
}
