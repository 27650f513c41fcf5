//! The names of record kinds and fields. Tags, order and sizes come from each log's own header.

#![allow(clippy::enum_variant_names, reason = "the variants are the names in the log")]

macro_rules! kinds {
    ($($kind:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum RecordKind {
            $($kind,)*
            Unknown,
        }

        impl RecordKind {
            pub fn named(name: &str) -> Self {
                match name {
                    $(stringify!($kind) => Self::$kind,)*
                    _ => Self::Unknown,
                }
            }
        }
    };
}

kinds! {
    MachineDesc, ZeroTime, CalibrationErr, MaxDimDesc, RuntimeConfig, ProcDesc, MemDesc, ProcMDesc,
    TaskKind, TaskVariant, MetaDesc, OpDesc, MapperCallDesc, RuntimeCallDesc, MapperName, Provenance,
    BacktraceDesc, OperationInstance, MultiTask, SliceOwner, TaskInfo, GPUTaskInfo, ImplicitTaskInfo,
    MetaInfo, MessageInfo, TaskWaitInfo, MetaWaitInfo, EventWaitInfo, MapperCallInfo, RuntimeCallInfo,
    ApplicationCallInfo, ProfTaskInfo, SpawnInfo, AsyncEffectInfo, CopyInfo, CopyInstInfo, FillInfo,
    FillInstInfo, PartitionInfo, PartitionInstInfo, InstTimelineInfo, PhysicalInstRegionDesc,
    PhysicalInstLayoutDesc, PhysicalInstDimOrderDesc, PhysicalInstanceSpaces, PhysicalInstanceUsage,
    IndexSpacePointDesc, IndexSpaceRectDesc, IndexSpaceEmptyDesc, IndexSpaceSizeDesc, IndexSpaceDesc,
    PartDesc, IndexSubSpaceDesc, IndexPartitionDesc, FieldSpaceDesc, FieldDesc, LogicalRegionDesc,
    EventMergerInfo, CompletionQueueInfo, EventTriggerInfo, EventPoisonInfo, BarrierArrivalInfo,
    ReservationAcquireInfo, InstanceReadyInfo, InstanceRedistrictInfo, ExternalEventInfo, MakeValidInfo,
    FetchMetadataInfo,
}

macro_rules! fields {
    ($($field:ident $name:ident,)*) => {
        /// The fields that perfloom interprets. `dump` shows the others too.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Field {
            $($field,)*
        }

        impl Field {
            pub const COUNT: usize = [$(Self::$field),*].len();

            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $(stringify!($name) => Some(Self::$field),)*
                    _ => None,
                }
            }
        }
    };
}

fields! {
    NodeId node_id, NumNodes num_nodes, Version version, Hostname hostname, ProcessId process_id,
    ZeroTime zero_time, CalibrationErr calibration_err, MaxDim max_dim, Debug debug, Spy spy, Gc gc,
    Inorder inorder, SafeMapper safe_mapper, SafeRuntime safe_runtime, SafeCtrlrepl safe_ctrlrepl,
    PartChecks part_checks, BoundsChecks bounds_checks, Resilient resilient, ProcId proc_id, MemId mem_id,
    Kind kind, UuidSize uuid_size, Capacity capacity, TaskId task_id, VariantId variant_id, Name name,
    Overwrite overwrite, Message message, MapperId mapper_id, MapperProc mapper_proc, Provenance provenance,
    Prov prov, BacktraceId backtrace_id, Backtrace backtrace, OpId op_id, ParentId parent_id, LgId lg_id,
    Spawn spawn, Create create, Ready ready, Start start, Stop stop, GpuStart gpu_start, GpuStop gpu_stop,
    Destroy destroy, Creator creator, Critical critical, Fevent fevent, WaitStart wait_start,
    WaitReady wait_ready, WaitEnd wait_end, WaitEvent wait_event, Completion completion, Size size,
    Reduction reduction, CopyExpr copy_expr, FillExpr fill_expr, Src src, Dst dst, Fid fid, SrcFid src_fid,
    DstFid dst_fid, SrcInst src_inst, DstInst dst_inst, SrcExpr src_expr, DstExpr dst_expr,
    NumHops num_hops, Indirect indirect, PartOp part_op, InstUid inst_uid, InstId inst_id,
    IspaceId ispace_id, FspaceId fspace_id, FieldId field_id, HasAlign has_align, AlignDesc align_desc,
    Dim dim, DimKind dim_kind, UnionSpace union_space, PieceSpace piece_space, IndexExpr index_expr,
    Field field, Index index, IndexId index_id, Mode mode, Redop redop, UniqueId unique_id, Rem rem,
    DenseSize dense_size, SparseSize sparse_size, IsSparse is_sparse, Result result, Performed performed,
    Precondition precondition, Pre0 pre0, Pre1 pre1, Pre2 pre2, Pre3 pre3, Previous previous, Next next,
    External external, Created created, Trigger trigger, Triggered triggered,
}
