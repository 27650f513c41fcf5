//! What our exports say beyond OTF2's own terms, so that reading one back gives the same profile. It is all
//! in attributes, properties and descriptions, which other tools show or ignore.

use perfloom_model::{Activity, Mechanism, Role};

/// An attribute of an event that has a meaning for our reader. All are numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OwnAttribute {
    /// On an enter: the span's row in `sizes`.
    Bytes,
    /// On a send or a receive: how much later the model's time is than the one that a reader would take.
    Delay,
    /// On a message or a collective: its size is not known, and the zero in its record means nothing.
    UnknownSize,
    /// On a collective: its sequence number, which need not count from zero. It may be undefined.
    Sequence,
    /// On a collective that OTF2 has no operation for: the number of its `CollectiveKind`.
    Kind,
    /// On a receive whose sender is not in the export: how long before it the message was sent.
    Latency,
}

impl OwnAttribute {
    /// An export defines these first, so each one's position here is its reference.
    pub const ALL: [Self; 6] =
        [Self::Bytes, Self::Delay, Self::UnknownSize, Self::Sequence, Self::Kind, Self::Latency];

    pub fn name(self) -> &'static str {
        match self {
            Self::Bytes => "perfloom::bytes",
            Self::Delay => "perfloom::delay_ns",
            Self::UnknownSize => "perfloom::unknown_size",
            Self::Sequence => "perfloom::sequence",
            Self::Kind => "perfloom::collective_kind",
            Self::Latency => "perfloom::latency_ns",
        }
    }

    /// Durations are signed, and all other values unsigned.
    pub fn is_duration(self) -> bool {
        matches!(self, Self::Delay | Self::Latency)
    }
}

/// The properties of locations and location groups.
pub mod property {
    /// Of a location group: its rank, which need not be its position among the exported ones. It is
    /// undefined for tracks that belong to no rank.
    pub const RANK: &str = "perfloom::rank";
    /// Of a location: the number of its `TrackKind`.
    pub const TRACK_KIND: &str = "perfloom::track_kind";
    /// Of a location: its track's group.
    pub const GROUP: &str = "perfloom::group";
    /// Of a location: the number of its stream's device.
    pub const DEVICE: &str = "perfloom::device";
    /// Of a location that holds the spans which overlap those of another: that other location.
    pub const CONTINUES: &str = "perfloom::continues";
}

/// MPI's tags are below this. A message that has no tag gets one of its own from here on, which lets any
/// tool pair its send and its receive, in whatever order they come.
pub const FIRST_MADE_UP_TAG: u32 = 1 << 31;

/// The columns of a label that no field of a region holds exactly. They are the region's description.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LabelMeaning<'a> {
    pub role: Role,
    pub activity: Activity,
    pub mechanism: Mechanism,
    pub variant: &'a str,
}

fn code_named<Code: bytemuck::Pod>(name: &str, name_of: fn(Code) -> &'static str) -> Option<Code> {
    (0..=u8::MAX).map(bytemuck::cast).find(|&code| name_of(code) == name)
}

impl<'a> LabelMeaning<'a> {
    /// Such as `mpi-call; mpi-wait; plain; `.
    pub fn description(self) -> String {
        [self.role.name(), self.activity.name(), self.mechanism.name(), self.variant].join("; ")
    }

    pub fn from_description(description: &'a str) -> Option<Self> {
        let mut parts = description.splitn(4, "; ");
        Some(Self {
            role: code_named(parts.next()?, Role::name)?,
            activity: code_named(parts.next()?, Activity::name)?,
            mechanism: code_named(parts.next()?, Mechanism::name)?,
            variant: parts.next()?,
        })
    }
}
