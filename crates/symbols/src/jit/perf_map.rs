//! `perf-PID.map`: a line of `START SIZE NAME` for each function, with the numbers in hexadecimal.

use super::{JitFunction, Parsed};

/// Takes a number from the front of `line`. Java writes `0x` before it, and most runtimes do not.
fn number(line: &mut &[u8]) -> Option<u64> {
    let length = line.iter().position(u8::is_ascii_whitespace)?;
    let word = str::from_utf8(&line[..length]).ok()?;
    *line = line[length..].trim_ascii_start();
    u64::from_str_radix(word.strip_prefix("0x").unwrap_or(word), 16).ok()
}

pub fn parse(bytes: &[u8]) -> Parsed {
    let consumed = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
    let mut parsed = Parsed { consumed, ..Parsed::default() };
    let lines = bytes[..consumed].split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    for mut line in lines.filter(|line| !line.is_empty()) {
        let place = number(&mut line).and_then(|start| Some((start, number(&mut line)?)));
        match place.and_then(|(start, size)| JitFunction::new(start, size, line)) {
            Some(function) => parsed.functions.push(function),
            None => parsed.damaged += 1,
        }
    }
    parsed
}

#[test]
fn whole_lines_are_functions_or_are_counted_and_a_torn_one_waits() {
    let whole = "7f00 20 first one\r\n\n0x0000000000008000  0x10\tlong App.step(int)\nnonsense\n\
                 ffffffffffffffff 2 wraps\n10 100000000 vast\n10 8\n";
    let parsed = parse(format!("{whole}9000 10 to").as_bytes());
    let found: Vec<_> = parsed.functions.iter().map(|it| (it.code.clone(), &*it.symbol)).collect();
    assert_eq!(found, [(0x7f00..0x7f20, "first one"), (0x8000..0x8010, "long App.step(int)")]);
    assert_eq!((parsed.consumed, parsed.damaged), (whole.len(), 4));
}
