//! The names of a kernel's functions, from the list that perf kept or from the running kernel's own.

use std::cmp::Reverse;
use std::fs;
use std::path::PathBuf;

use perfloom_symbols::Resolver;

use crate::binaries::in_perfs_cache;

/// What tells one boot of a kernel from another.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Kernel {
    pub build_id: Vec<u8>,
    pub release: String,
    /// A symbol, and where it was. Each boot moves the kernel's code as a whole.
    pub anchor: (String, u64),
}

impl Kernel {
    pub fn is_running(&self) -> bool {
        match &self.build_id[..] {
            [] => {
                fs::read_to_string("/proc/sys/kernel/osrelease").is_ok_and(|ours| ours.trim() == self.release)
            }
            id => fs::read("/sys/kernel/notes")
                .is_ok_and(|notes| notes.windows(id.len()).any(|part| part == id)),
        }
    }
}

struct Symbol {
    address: u64,
    /// Where its name starts in the list.
    name_at: usize,
    is_global: bool,
}

pub struct KernelSymbols {
    list: Vec<u8>,
    /// By address.
    functions: Vec<Symbol>,
    /// What is added to a recorded address to make it one of the list.
    shift: u64,
}

/// The name that starts at `start`, and the module in brackets that may follow it.
fn name_and_module(list: &[u8], start: usize) -> (&[u8], &[u8]) {
    let line = &list[start..start + memchr::memchr(b'\n', &list[start..]).unwrap_or(0)];
    memchr::memchr(b'\t', line).map_or((line, &[]), |tab| (&line[..tab], &line[tab + 1..]))
}

impl KernelSymbols {
    /// A list of the very boot is best, as modules move on their own.
    pub fn find(kernel: &Kernel, resolver: &Resolver) -> Option<Self> {
        let running =
            (!resolver.locator.is_foreign() && kernel.is_running()).then(|| PathBuf::from("/proc/kallsyms"));
        let mut of_other_boot = None;
        for path in in_perfs_cache(resolver, &kernel.build_id, &["kallsyms"]).into_iter().chain(running) {
            match fs::read(path).ok().and_then(|list| Self::parse(list, kernel)) {
                Some(symbols) if symbols.shift == 0 => return Some(symbols),
                symbols => of_other_boot = of_other_boot.or(symbols),
            }
        }
        of_other_boot
    }

    /// Lines are as `ffffffff81000000 T _text`. A user without rights sees only zeros, which gives `None`.
    fn parse(list: Vec<u8>, kernel: &Kernel) -> Option<Self> {
        const DIGITS: usize = 16;
        let (mut functions, mut anchor, mut start) = (Vec::new(), None, 0);
        for end in memchr::memchr_iter(b'\n', &list) {
            let (line, name_at) = (&list[start..end], start + DIGITS + 3);
            start = end + 1;
            let Some((digits, [b' ', class, b' ', name @ ..])) = line.split_at_checked(DIGITS) else {
                continue;
            };
            let address = u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
            if name == kernel.anchor.0.as_bytes() {
                anchor = Some(address);
            }
            if matches!(class, b't' | b'T' | b'w' | b'W') {
                functions.push(Symbol { address, name_at, is_global: *class == b'T' });
            }
        }
        functions.sort_by_key(|symbol| symbol.address);
        let shift =
            anchor.filter(|&address| address != 0 && kernel.anchor.1 != 0)?.wrapping_sub(kernel.anchor.1);
        Some(Self { list, functions, shift })
    }

    pub fn function_at(&self, address: u64) -> Option<String> {
        let address = address.wrapping_add(self.shift);
        let before = &self.functions[..self.functions.partition_point(|symbol| symbol.address <= address)];
        let start = before.last()?.address;
        let aliases = before.iter().rev().take_while(|symbol| symbol.address == start);
        let preference = |symbol: &&Symbol| {
            let (name, _) = name_and_module(&self.list, symbol.name_at);
            (symbol.is_global, Reverse(name.iter().take_while(|&&byte| byte == b'_').count()), name.len())
        };
        let (name, module) = name_and_module(&self.list, aliases.max_by_key(preference)?.name_at);
        (module.is_empty() || self.shift == 0).then(|| String::from_utf8_lossy(name).into_owned())
    }
}

#[test]
fn a_list_of_another_boot_is_moved_and_does_not_name_modules() {
    let list = "ffffffff81000000 T _text\nffffffff81000100 t __copy\nffffffff81000100 T copy\nffffffff81000200 D data\n\
                ffffffffc0000000 t write_back\t[lustre]\n";
    let names = |text_at: u64, list: &str| {
        let kernel = Kernel { anchor: ("_text".into(), text_at), ..Kernel::default() };
        let symbols = KernelSymbols::parse(list.into(), &kernel)?;
        Some(
            [text_at + 0x210, 0xffff_ffff_c400_0000]
                .map(|address| symbols.function_at(address).unwrap_or_default()),
        )
    };
    assert_eq!(names(0xffff_ffff_8100_0000, list).unwrap(), ["copy", "write_back"]);
    assert_eq!(names(0xffff_ffff_8200_0000, list).unwrap(), ["copy", ""]);
    assert_eq!(names(0xffff_ffff_8100_0000, "0000000000000000 T _text\n"), None);
}
