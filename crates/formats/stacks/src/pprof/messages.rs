//! The messages of `profile.proto`, as far as we use them. A text is a position among the strings.

use prost::Message;

/// The repeated fields of a message may come in any number of pieces, so it is written and read in pieces.
#[derive(Message)]
pub struct Piece {
    #[prost(message, repeated, tag = "1")]
    pub sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    pub samples: Vec<Stack>,
    #[prost(message, repeated, tag = "3")]
    pub mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    pub locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    pub functions: Vec<Function>,
    #[prost(bytes = "vec", repeated, tag = "6")]
    pub strings: Vec<Vec<u8>>,
    #[prost(int64, tag = "9")]
    pub time_nanos: i64,
    #[prost(int64, tag = "10")]
    pub duration_nanos: i64,
    #[prost(uint64, tag = "14")]
    pub default_sample_type: u64,
}

/// The names of a metric's quantity and unit, as positions among the strings.
#[derive(Clone, Copy, Message)]
pub struct ValueType {
    #[prost(uint64, tag = "1")]
    pub quantity: u64,
    #[prost(uint64, tag = "2")]
    pub unit: u64,
}

#[derive(Clone, Copy, Message)]
pub struct SampleLabel {
    #[prost(uint64, tag = "1")]
    pub key: u64,
    #[prost(uint64, tag = "2")]
    pub text: u64,
    #[prost(int64, tag = "3")]
    pub number: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Message)]
pub struct Line {
    #[prost(uint64, tag = "1")]
    pub function: u64,
    #[prost(uint64, tag = "2")]
    pub line: u64,
}

#[derive(Message)]
pub struct Stack {
    #[prost(uint64, repeated, tag = "1")]
    pub locations: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    pub values: Vec<i64>,
    #[prost(message, repeated, tag = "3")]
    pub labels: Vec<SampleLabel>,
}

#[derive(Message)]
pub struct Mapping {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint64, tag = "2")]
    pub start: u64,
    /// Where in the file the byte at `start` lies.
    #[prost(uint64, tag = "4")]
    pub offset: u64,
    #[prost(uint64, tag = "5")]
    pub file: u64,
    /// In hexadecimal.
    #[prost(uint64, tag = "6")]
    pub build_id: u64,
    /// This flag keeps pprof from looking for the binary.
    #[prost(bool, tag = "7")]
    pub has_functions: bool,
}

#[derive(Message)]
pub struct Location {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint64, tag = "2")]
    pub mapping: u64,
    #[prost(uint64, tag = "3")]
    pub address: u64,
    /// Inlined functions first, and last the function that they were inlined into.
    #[prost(message, repeated, tag = "4")]
    pub lines: Vec<Line>,
}

#[derive(Message)]
pub struct Function {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint64, tag = "2")]
    pub name: u64,
    #[prost(uint64, tag = "3")]
    pub link_name: u64,
    #[prost(uint64, tag = "4")]
    pub file: u64,
    #[prost(uint64, tag = "5")]
    pub line: u64,
}
