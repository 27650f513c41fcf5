//! hpcstruct's files: the functions, inlined calls, loops and lines of a binary.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::sync::Arc;

use foldhash::HashSet;
use perfloom_model::limits;

use crate::xml::{self, Tag};
use crate::{Chain, Link, LinkKind};

/// A call whose target is known.
#[derive(Clone, Copy, Debug)]
pub struct CallSite {
    pub address: u64,
    /// The entries of the two functions.
    pub caller: u64,
    pub callee: u64,
}

/// What a structure file says of one binary.
#[derive(Default)]
pub struct Structure {
    pub module: String,
    /// Whether `calls` is meant to be complete, even if it is empty.
    pub has_calls: bool,
    pub calls: Vec<CallSite>,
    /// The entries of the functions, in the file's order.
    pub functions: Vec<u64>,
    /// Each with the link that it lies in.
    links: Vec<(Option<u32>, Link)>,
    /// By start: the end of a range of addresses, and its line.
    statements: BTreeMap<u64, (u64, u32)>,
}

/// What holds inside an element.
#[derive(Clone, Default)]
struct Inside {
    link: Option<u32>,
    file: Arc<str>,
    function: u64,
    /// In the outer of two `A` elements: the line of the inlined call.
    inlined_at: Option<Link>,
}

impl Structure {
    /// The binaries of a file, and why it could not be read to its end, if so.
    pub fn read(text: impl BufRead) -> (Vec<Self>, Result<(), String>) {
        let (mut modules, mut open) = (Vec::<Self>::new(), Vec::<Inside>::new());
        let mut texts = HashSet::default();
        let outcome = xml::walk(text, Some(limits::SCOPES), |tag| {
            let Some(tag) = tag else { return drop(open.pop()) };
            let mut inside = open.last().cloned().unwrap_or_default();
            if tag.name() == "LM" {
                let has_calls = tag.text("has-calls") == "1";
                modules.push(Self { module: tag.text("n").into(), has_calls, ..Self::default() });
                // Links of an enclosing module would mean nothing here.
                open.fill(Inside::default());
                inside = Inside::default();
            } else if let Some(module) = modules.last_mut() {
                module.add(tag, &mut inside, &mut texts);
            }
            open.push(inside);
        });
        modules.retain(|module| !module.statements.is_empty());
        (modules, outcome)
    }

    fn add(&mut self, tag: &Tag, inside: &mut Inside, texts: &mut HashSet<Arc<str>>) {
        let mut text = |key| {
            let text = tag.text(key);
            texts.get(&*text).cloned().unwrap_or_else(|| {
                let shared: Arc<str> = text.into();
                texts.insert(shared.clone());
                shared
            })
        };
        let inlined_at = inside.inlined_at.take();
        let file = text(if tag.name() == "F" { "n" } else { "f" });
        if !file.is_empty() {
            inside.file = file;
        }
        let (ranges, element) = (tag.ranges("v"), tag.number("i").unwrap_or(0));
        let address = ranges.first().map_or(0, |range| range.0);
        let line = Link { element, ..Link::line(inside.file.clone(), tag.line()) };
        match (tag.name(), inlined_at) {
            ("P", _) => {
                self.functions.push(address);
                (inside.link, inside.function) = (None, address);
                self.nest(inside, Link { kind: LinkKind::Function, name: text("n"), address, ..line });
            }
            ("L", _) => self.nest(inside, Link { kind: LinkKind::Loop, address, ..line }),
            ("A", None) => inside.inlined_at = Some(line),
            ("A", Some(call)) => {
                self.nest(inside, call);
                let copy = self.links.len() as u64;
                self.nest(inside, Link { kind: LinkKind::Inlined, name: text("n"), address: copy, ..line });
            }
            ("S" | "C", _) if inside.link.is_some() => {
                if let Some(callee) = xml::hex(&tag.text("t")) {
                    self.calls.push(CallSite { address, caller: inside.function, callee });
                }
                for (start, end) in ranges {
                    let before = self.statements.range(..end).next_back();
                    if start < end && before.is_none_or(|(_, &(other_end, _))| other_end <= start) {
                        self.statements.insert(start, (end, self.links.len() as u32));
                    }
                }
                self.links.push((inside.link, line));
            }
            _ => {}
        }
    }

    fn nest(&mut self, inside: &mut Inside, link: Link) {
        self.links.push((inside.link, link));
        inside.link = Some(self.links.len() as u32 - 1);
    }

    /// Innermost first.
    fn around(&self, address: u64) -> impl Iterator<Item = &Link> {
        let statement = self.statements.range(..=address).next_back().filter(|(_, (end, _))| address < *end);
        let line = statement.map(|(_, &(_, line))| &self.links[line as usize]);
        std::iter::successors(line, |(parent, _)| Some(&self.links[(*parent)? as usize]))
            .map(|(_, link)| link)
    }

    pub fn chain(&self, address: u64) -> Chain {
        let mut chain: Chain = self.around(address).cloned().collect();
        chain.reverse();
        chain
    }

    /// The entry of the function that the address lies in.
    pub fn function_at(&self, address: u64) -> Option<u64> {
        self.around(address).last().map(|function| function.address)
    }
}

#[test]
fn a_statement_gives_its_ancestry() {
    let text = r#"<HPCToolkitStructure><LM n="app"><F n="a.c"><P n="f&lt;int&gt;" l="3-9" v="{[0x10-0x11)}">
        <S l="4" v="{[0x10-0x20)}"/>
        <L l="5" v="{[0x20-0x21)}"><A l="6" n=""><A l="1" f="b.h" n="g"><S l="2" v="{[0x20-0x28) [0x18-0x40)}"/></A></A>
        <A l="7" f="c.h" n="&lt;inline&gt;"><S l="8" v="{[0x30-0x38)}"/></A></L></P></F></LM>"#;
    let (modules, outcome) = Structure::read(text.as_bytes());
    let chain = |address| {
        let links = modules[0].chain(address).into_iter();
        links
            .map(|link| format!("{:?} {}@{}:{}", link.kind, link.name, link.file, link.line))
            .collect::<Vec<_>>()
    };
    let (function, in_loop) = ("Function f<int>@a.c:3", "Loop @a.c:5");
    assert_eq!(chain(0x1f), [function, "Line @a.c:4"]);
    assert_eq!(chain(0x27), [function, in_loop, "Line @a.c:6", "Inlined g@b.h:1", "Line @b.h:2"]);
    assert_eq!(chain(0x30), [function, in_loop, "Line @c.h:8"]);
    assert!(chain(0x28).is_empty(), "a range that overlaps an earlier one is dropped whole");
    assert!(outcome.is_err());
}
