//! What the records of one rank say, kept until all ranks can be joined.

mod activity;
mod catalog;
mod events;
mod excerpt;
mod machine;
mod regions;
mod times;
mod transfers;

use std::path::{Path, PathBuf};

use perfloom_input::ReadOptions;
use perfloom_model::{Detail, Losses, Rank};

use crate::defects;
use crate::wire::{Record, RecordKind};
pub use activity::{Activity, Origin, Place, Subject};
pub use catalog::Catalog;
pub use events::{EventRecord, Events, WaitSite};
pub use machine::Machine;
pub use regions::{
    Bounds, Instance, InstanceShape, InstanceSpaces, Privilege, Regions, Space, SparseSize, Usage,
};
pub use transfers::{Side, Transfer, TransferKind, TransferRow, Transfers};

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Log {
    #[serde(with = "crate::portable_path")]
    pub path: PathBuf,
    pub records: u64,
    /// Whether a part of its file could not be read.
    pub is_cut: bool,
    pub losses: Losses,
    pub machine: Machine,
    pub catalog: Catalog,
    pub activity: Activity,
    pub transfers: Transfers,
    pub regions: Regions,
    pub events: Events,
    pub is_full: bool,
}

impl Log {
    /// `rank` holds until the log's MachineDesc says otherwise.
    pub fn new(path: &Path, rank: u32, options: &ReadOptions) -> Self {
        Self {
            path: path.to_owned(),
            records: 0,
            is_cut: false,
            losses: Losses::default(),
            machine: Machine { rank: Rank(rank), ..Machine::default() },
            catalog: Catalog::default(),
            activity: Activity::new(options),
            transfers: Transfers::default(),
            regions: Regions::default(),
            events: Events::default(),
            is_full: options.detail == Detail::Full,
        }
    }

    #[inline]
    pub fn add(&mut self, record: Record) {
        use RecordKind::*;
        self.records += 1;
        let Self { losses, is_full, .. } = self;
        match record.kind() {
            EventMergerInfo
            | CompletionQueueInfo
            | EventTriggerInfo
            | EventPoisonInfo
            | BarrierArrivalInfo
            | ReservationAcquireInfo
            | InstanceReadyInfo
            | InstanceRedistrictInfo
            | ExternalEventInfo
            | MakeValidInfo
            | FetchMetadataInfo
            | EventWaitInfo => self.events.add(record, *is_full, losses),

            TaskInfo | GPUTaskInfo | ImplicitTaskInfo | MetaInfo | MessageInfo | TaskWaitInfo
            | MetaWaitInfo | MapperCallInfo | RuntimeCallInfo | ApplicationCallInfo | ProfTaskInfo
            | SpawnInfo | AsyncEffectInfo => {
                self.activity.add(record, &self.catalog, losses);
            }

            CopyInfo | CopyInstInfo | FillInfo | FillInstInfo | PartitionInfo | PartitionInstInfo => {
                self.transfers.add(record, losses);
            }

            InstTimelineInfo | PhysicalInstRegionDesc => self.regions.add(record, losses),
            PhysicalInstLayoutDesc
            | PhysicalInstDimOrderDesc
            | PhysicalInstanceSpaces
            | PhysicalInstanceUsage
            | IndexSpacePointDesc
            | IndexSpaceRectDesc
            | IndexSpaceEmptyDesc
            | IndexSpaceSizeDesc
            | IndexSpaceDesc
            | IndexSubSpaceDesc
            | IndexPartitionDesc
            | FieldSpaceDesc
            | FieldDesc => {
                if *is_full {
                    self.regions.add(record, losses);
                }
            }

            OperationInstance | MultiTask | SliceOwner | BacktraceDesc if !*is_full => {}
            OperationInstance | MultiTask | SliceOwner | BacktraceDesc | ProcDesc | MemDesc | TaskKind
            | TaskVariant | MetaDesc | OpDesc | MapperCallDesc | RuntimeCallDesc | MapperName
            | Provenance => self.catalog.add(record),

            MachineDesc | ZeroTime | CalibrationErr | RuntimeConfig => self.machine.add(record),

            // Nothing that is shown depends on these.
            MaxDimDesc | ProcMDesc | PartDesc | LogicalRegionDesc => {}
            Unknown => losses.add(defects::UNKNOWN_KIND, 1, || record.name().to_owned()),
        }
    }
}
