//! The three encodings of a code object's table of lines.

/// The line of the instruction that lies `offset` bytes into the code. An instruction without a line gets that of
/// the one before it.
pub fn line_at(minor: u8, table: impl Iterator<Item = u8>, first_line: u32, offset: u64) -> u32 {
    let advance = match minor {
        9 => by_starts(table, offset),
        10 => by_ranges(table, offset),
        _ => by_locations(table, offset),
    };
    i64::from(first_line).saturating_add(advance).clamp(0, i32::MAX.into()) as u32
}

/// Each pair says how many bytes further the line changes, and by how much.
fn by_starts(mut table: impl Iterator<Item = u8>, offset: u64) -> i64 {
    let (mut start, mut advance) = (0, 0);
    while let (Some(bytes), Some(lines)) = (table.next(), table.next()) {
        start += u64::from(bytes);
        if start > offset {
            break;
        }
        advance += i64::from(lines as i8);
    }
    advance
}

/// Each pair has the length of the next range of bytes, and by how much its line differs.
fn by_ranges(mut table: impl Iterator<Item = u8>, offset: u64) -> i64 {
    const NO_LINE: u8 = 0x80;
    let (mut end, mut advance) = (0, 0);
    while end <= offset
        && let (Some(bytes), Some(lines)) = (table.next(), table.next())
    {
        end += u64::from(bytes);
        advance += if lines == NO_LINE { 0 } else { i64::from(lines as i8) };
    }
    advance
}

/// Only the first byte of an entry has its top bit set. It has the entry's form, and how many instructions it covers.
fn by_locations(mut table: impl Iterator<Item = u8>, offset: u64) -> i64 {
    let (mut end, mut advance) = (0, 0);
    while end <= offset
        && let Some(first) = table.find(|byte| byte & 0x80 != 0)
    {
        end += 2 * (u64::from(first & 7) + 1);
        advance += match first >> 3 & 15 {
            form @ 10..=12 => i64::from(form - 10),
            13 | 14 => signed_number(&mut table),
            _ => 0,
        };
    }
    advance
}

/// Each byte has six bits, the lowest first, and a seventh that says whether more follow. The lowest of all is the sign.
fn signed_number(table: &mut impl Iterator<Item = u8>) -> i64 {
    let mut bits = 0;
    for (shift, byte) in (0..36).step_by(6).zip(table) {
        bits |= i64::from(byte & 63) << shift;
        if byte & 64 == 0 {
            break;
        }
    }
    if bits & 1 == 1 { -(bits >> 1) } else { bits >> 1 }
}

#[test]
fn each_encoding_gives_the_same_lines() {
    // The instructions are on the lines 10, 11, 11, 211 and 209. The third has no line of its own where that can be.
    let tables: [(u8, &[u8]); 3] = [
        (9, &[2, 1, 4, 127, 0, 73, 2, 0xfe]),
        (10, &[2, 0, 2, 1, 2, 0x80, 0, 127, 2, 73, 2, 0xfe]),
        (11, &[0x80, 0x12, 0xd8, 4, 9, 0xf8, 0xe8, 0x50, 6, 0xf0, 5, 0, 1, 1]),
    ];
    for (minor, table) in tables {
        let lines = [0, 2, 4, 6, 8].map(|offset| line_at(minor, table.iter().copied(), 10, offset));
        assert_eq!(lines, [10, 11, 11, 211, 209], "3.{minor}");
    }
}
