//! The text form of a log (`-lg:serializer ascii`), mixed with a job's other output.
//!
//! Each line is packed as a binary record, so everything after this sees only one form.

use std::io::BufRead;

use foldhash::HashMap;
use memchr::memmem;
use perfloom_model::Losses;
use perfloom_model::limits::LEGION_RECORD;

use super::layout::{Encoding, Layout, PADDING, Record};
use super::line::next_line;
use super::text_grammar::LINES;
use crate::defects;

const MARKER: &str = "}{legion_prof}: ";

/// The one record whose text runs on over the following lines.
const BACKTRACE: &str = "Prof Backtrace Desc ";

pub fn recognises(head: &[u8]) -> bool {
    memmem::find(head, MARKER.as_bytes()).is_some()
}

/// One version of one kind of line.
struct Form {
    layout: Layout,
    /// The syntax letter of each field; `d` for decimal.
    syntax: Vec<char>,
}

impl Form {
    fn new<'a>(kind: &str, fields: impl Iterator<Item = &'a str>) -> Self {
        let fields: Vec<(&str, char)> = (fields.map(|field| field.trim_end_matches('?')))
            .map(|field| field.split_once(':').unwrap_or((field, "d")))
            .map(|(name, letter)| (name, letter.chars().next().unwrap_or('d')))
            .collect();
        let encoding = |letter| match letter {
            'i' => Encoding::Signed,
            'b' => Encoding::Bool,
            'w' | 's' => Encoding::Text,
            'p' => Encoding::Coordinates(1),
            'r' => Encoding::Coordinates(2),
            _ => Encoding::Unsigned(8),
        };
        Self {
            layout: Layout::new(
                kind,
                fields.iter().map(|&(name, letter)| (name.to_owned(), encoding(letter))),
            ),
            syntax: fields.iter().map(|&(_, letter)| letter).collect(),
        }
    }

    /// Packs `values` into `packed`, and returns how many coordinates a point has.
    fn pack(&self, mut values: &str, packed: &mut Vec<u8>) -> Option<usize> {
        packed.clear();
        let mut max_dim = 0;
        for (position, &letter) in self.syntax.iter().enumerate() {
            let length = match letter {
                // Free text leaves one word for each field after it.
                's' => (position + 1..self.syntax.len())
                    .try_fold(values.len(), |end, _| values[..end].rfind(' '))?,
                'p' | 'r' => values.len(),
                // A mapper's name follows its processor's 16 digits without a space.
                'x' => values.bytes().take(16).take_while(u8::is_ascii_hexdigit).count(),
                _ => values.find(' ').unwrap_or(values.len()),
            };
            let (value, rest) = values.split_at(length);
            values = rest.strip_prefix(' ').unwrap_or(rest);
            match letter {
                'w' | 's' => packed.extend(value.bytes().filter(|&byte| byte != 0).chain([0])),
                'b' => packed.push(value.parse().ok()?),
                'x' => packed.extend(u64::from_str_radix(value, 16).ok()?.to_le_bytes()),
                'p' | 'r' => {
                    let sets = if letter == 'p' { 1 } else { 2 };
                    let numbers: Vec<u64> = value.split(' ').map(decimal).collect::<Option<_>>()?;
                    max_dim = numbers.len().is_multiple_of(sets).then_some(numbers.len() / sets)?;
                    packed.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
                }
                _ => packed.extend(decimal(value)?.to_le_bytes()),
            }
        }
        packed.extend([0; PADDING]);
        values.is_empty().then_some(max_dim)
    }
}

/// Some unsigned ids are printed as if they were signed.
fn decimal(text: &str) -> Option<u64> {
    text.parse().ok().or_else(|| text.parse::<i64>().ok().map(|signed| signed as u64))
}

struct Parser {
    forms: HashMap<&'static str, Vec<Form>>,
    packed: Vec<u8>,
}

impl Parser {
    fn new() -> Self {
        let mut forms: HashMap<_, Vec<_>> = HashMap::default();
        for &(keyword, kind, fields) in LINES {
            let forms = forms.entry(keyword).or_default();
            forms.push(Form::new(kind, fields.split(' ')));
            if fields.contains('?') {
                forms.push(Form::new(kind, fields.split(' ').filter(|field| !field.ends_with('?'))));
            }
        }
        Self { forms, packed: Vec::new() }
    }

    fn parse(&mut self, text: &str) -> Option<Record<'_>> {
        // Keywords are capitalised words, and every first value is a number.
        let keyword_end = text
            .match_indices(' ')
            .map(|(at, _)| at)
            .find(|&at| !text[at + 1..].starts_with(|first: char| first.is_ascii_uppercase()))?;
        let values = &text[keyword_end + 1..];
        let mut forms = self.forms.get_mut(&text[..keyword_end])?.iter_mut();
        let (max_dim, form) = forms.find_map(|form| Some((form.pack(values, &mut self.packed)?, form)))?;
        let (record, _) = form.layout.decode(&self.packed, max_dim)?;
        Some(record)
    }
}

/// The rank in the prefix `[<rank> - <thread>]` that Realm's logger gives a line.
fn logger_rank(line: &str) -> Option<u32> {
    let (before, _) = line.split_once("}{")?;
    let (_, prefix) = before.rsplit_once('[')?;
    let (rank, _) = prefix.split_once(" - ")?;
    rank.parse().ok()
}

/// A backtrace whose frames may go on in the following lines.
struct OpenBacktrace {
    line_number: u64,
    rank: u32,
    text: String,
}

pub fn read(bytes: &mut impl BufRead, losses: &mut Losses, mut take: impl FnMut(u32, Record) -> bool) {
    let mut parser = Parser::new();
    let mut deliver = |number: u64, rank: u32, text: &str, is_whole: bool| match parser.parse(text.trim_end())
    {
        Some(record) => take(rank, record),
        None => {
            let defect = if is_whole { defects::BAD_LINE } else { defects::CUT_RECORD };
            losses.add(defect, 1, || format!("first on line {number}"));
            true
        }
    };
    let mut backtrace: Option<OpenBacktrace> = None;
    let mut raw = Vec::new();
    let (mut number, mut too_long) = (0, 0);
    while next_line(bytes, LEGION_RECORD.most, &mut raw) {
        number += 1;
        if raw.len() == LEGION_RECORD.most && !raw.ends_with(b"\n") {
            // The job's own output may be of any length, and is no loss.
            too_long += usize::from(recognises(&raw));
            let _ = bytes.skip_until(b'\n');
            continue;
        }
        let line = String::from_utf8_lossy(&raw);
        let Some(rank) = logger_rank(&line) else {
            let frame = line.trim_end();
            if let Some(OpenBacktrace { text, .. }) = &mut backtrace
                && text.len() < LEGION_RECORD.most
                && !frame.is_empty()
            {
                text.extend(["\n", frame]);
            }
            continue;
        };
        if let Some(finished) = backtrace.take()
            && !deliver(finished.line_number, finished.rank, &finished.text, true)
        {
            return;
        }
        match line.split_once(MARKER) {
            Some((_, text)) if text.starts_with(BACKTRACE) => {
                backtrace =
                    Some(OpenBacktrace { line_number: number, rank, text: text.trim_end().to_owned() });
            }
            Some((_, text)) if !deliver(number, rank, text, raw.ends_with(b"\n")) => return,
            _ => {}
        }
    }
    if let Some(OpenBacktrace { line_number, rank, text }) = backtrace {
        deliver(line_number, rank, &text, true);
    }
    (0..too_long).for_each(|_| losses.beyond(LEGION_RECORD));
}
