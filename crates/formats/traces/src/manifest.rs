//! What our exports carry beyond their format's own terms, so that reading one gives the model back.
//! Other tools see a metadata entry, and on some spans one more argument.

use perfloom_model::Nanos;
use serde::{Deserialize, Serialize};

/// The name of both the metadata entry and the argument.
pub const KEY: &str = "perfloom";

/// The keys of a mark's details, and of a frame's.
pub const META: &str = "meta";
pub const VM_BYTES: &str = "vm_bytes";
pub const RSS_BYTES: &str = "rss_bytes";
pub const MODULE: &str = "module";

/// Declares a struct that files hold as an array of its fields, which takes less room than an object.
macro_rules! array_struct {
    ($(#[$meta:meta])* $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$meta])*
        #[derive(PartialEq)]
        pub struct $name {
            $($(#[$field_meta])* pub $field: $type,)*
        }

        impl Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                ($(&self.$field,)*).serialize(serializer)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let ($($field,)*) = Deserialize::deserialize(deserializer)?;
                Ok(Self { $($field,)* })
            }
        }
    };
}

/// Kinds and roles are the numbers of the store format. Ids are positions in these lists.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Manifest {
    /// The timestamp in the file of the profile's time 0.
    pub zero: Nanos,
    pub epoch_ns: Option<i64>,
    /// The length of the window, if the profile was trimmed.
    pub window_ns: Option<Nanos>,
    pub no_causes: Option<String>,
    /// The rank of each clock. All times in the file are on the shared one.
    pub clocks: Vec<u32>,
    pub tracks: Vec<TrackEntry>,
    pub labels: Vec<LabelEntry>,
    /// What notes refer to by position.
    pub texts: Vec<String>,
    pub lanes: Vec<LaneEntry>,
    pub counters: Vec<CounterEntry>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct TrackEntry {
    pub parent: Option<u32>,
    pub kind: u8,
    pub name: String,
    pub group: String,
    pub rank: Option<u32>,
    pub peer: Option<u32>,
    pub clock: u32,
    pub capacity: u64,
    pub hidden: u8,
    pub facts: Vec<FactEntry>,
}

array_struct! {
    LabelEntry {
        name: String,
        category: String,
        variant: String,
        heading: String,
        role: u8,
    }
}

array_struct! {
    FactEntry {
        key: String,
        kind: u8,
        number: u64,
        text: String,
    }
}

/// One of the file's threads or tracks.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct LaneEntry {
    pub number: u64,
    pub track: u32,
    /// The lane's slices are sampled frames, not spans.
    pub is_stacks: bool,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct CounterEntry {
    pub number: u64,
    /// None if the counter follows from the spans, and is no part of the model.
    pub track: Option<u32>,
    pub name: String,
    pub unit: String,
    pub shape: u8,
}

/// What a span has that its slice cannot say. Times are the profile's.
#[derive(Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct SpanNote {
    /// Present if another note refers to the span.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<u32>,
    /// Present if an earlier label has the same name and category.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<u32>,
    /// Present if times do not tell it: the parent's id, or the span's own row if it has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// When the span was created, and when it became ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<[Nanos; 2]>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<MessageNote>,
    /// One for each of `messages`, or none at all if nothing is known of any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub envelopes: Vec<Envelope>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waits: Vec<WaitNote>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub edges: Vec<EdgeNote>,
}

/// What a message says of itself.
#[derive(Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Envelope {
    pub communicator: String,
    pub tag: Option<u32>,
    pub bytes: Option<u64>,
}

array_struct! {
    MessageNote {
        /// The sender's clock.
        sender: Option<u32>,
        sent: Nanos,
        received: Nanos,
    }
}

array_struct! {
    /// `provenance` and `backtrace` are positions in [`Manifest::texts`].
    WaitNote {
        start: Nanos,
        ready: Nanos,
        end: Nanos,
        provenance: u32,
        backtrace: u32,
    }
}

array_struct! {
    EdgeNote {
        kind: u8,
        /// The [`SpanNote::id`] of the source.
        source: Option<u32>,
        time: Nanos,
        /// A position in [`SpanNote::waits`].
        wait: Option<u32>,
        /// A position in [`Manifest::texts`].
        note: u32,
    }
}

#[test]
fn the_parts_of_a_note_are_arrays_in_a_file() {
    let json = r#"{"messages":[[1,2,3]],"waits":[[4,5,6,0,1]],"edges":[[0,null,7,0,2]]}"#;
    let note: SpanNote = serde_json::from_str(json).unwrap();
    assert_eq!((note.messages[0].received, note.waits[0].ready, note.edges[0].time), (3, 5, 7));
    assert_eq!(serde_json::to_string(&note).unwrap(), json);
}
