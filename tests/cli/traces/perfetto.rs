//! Perfetto's packets, put together by hand for what the corpus lacks.

use super::*;

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value > 127 {
        bytes.push(value as u8 | 128);
        value >>= 7;
    }
    [bytes, vec![value as u8]].concat()
}

pub fn number(field: u64, value: u64) -> Vec<u8> {
    [varint(field << 3), varint(value)].concat()
}

pub fn bytes(field: u64, content: &[u8]) -> Vec<u8> {
    [&varint(field << 3 | 2), &varint(content.len() as u64), content].concat()
}

pub fn packet(fields: &[Vec<u8>]) -> Vec<u8> {
    bytes(1, &[fields.concat(), number(10, 1)].concat())
}

/// A begin of the interned name 1, and an end, in packets that need their sequence's state.
fn slice(start: u64, end: u64) -> Vec<u8> {
    let event =
        |time, fields: &[Vec<u8>]| packet(&[number(8, time), number(13, 2), bytes(11, &fields.concat())]);
    [event(start, &[number(9, 1), number(10, 1)]), event(end, &[number(9, 2)])].concat()
}

fn clear_and_intern(name: &[u8]) -> Vec<u8> {
    packet(&[number(13, 1), bytes(12, &bytes(2, &[number(1, 1), bytes(2, name)].concat()))])
}

#[test]
fn state_is_cleared_lost_and_carried_into_compressed_packets() {
    let folder = Folder::new();
    let trace = [
        clear_and_intern(b"first \xff"),
        slice(100, 110),
        packet(&[bytes(133, &zstd::encode_all(&slice(120, 130)[..], 1).unwrap())]),
        packet(&[number(42, 1)]),
        slice(140, 150),
        clear_and_intern(b"second"),
        slice(160, 170),
        slice(180, 190)[..5].to_vec(),
    ];
    let path = folder.file("t", trace.concat());
    assert_eq!(
        lines("spans", &path, "name start_ns end_ns"),
        ["first \u{fffd} 0 10", "first \u{fffd} 20 30", "second 60 70"]
    );
    assert_eq!(losses(&path), ["lost_packets 1", "missing_incremental_state 2", "truncated_record 1"]);
}

#[test]
fn an_incremental_clock_counts_from_its_snapshot() {
    let (folder, epoch) = (Folder::new(), 1_790_000_000_000_000_001);
    let clock = |id, time, more: &[u8]| bytes(1, &[&number(1, id), &number(2, time), more].concat());
    let in_microseconds = [number(3, 1), number(4, 1000)].concat();
    let snapshot = [clock(1, epoch, &[]), clock(6, 5000, &[]), clock(64, 70, &in_microseconds)].concat();
    let trace = [
        clear_and_intern(b"a"),
        packet(&[bytes(6, &snapshot), bytes(59, &number(58, 64))]),
        slice(2, 3),
        slice(1, 4),
    ];
    let path = folder.file("t", trace.concat());
    assert_eq!(lines("spans", &path, "start_ns end_ns"), ["0 3000", "4000 8000"]);
    assert_eq!(summary(&path).int("epoch_ns"), epoch as i64 + 2000);
}
