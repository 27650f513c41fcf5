//! Where a process has code, and from which file.

/// Executable memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub start: u64,
    pub end: u64,
    pub offset: u64,
    pub inode: u64,
    pub path: Vec<u8>,
}

impl Mapping {
    /// Whether no compiler can have left its code there, so that it was made while the process ran.
    pub(crate) fn is_anonymous(&self) -> bool {
        let is_in_memory =
            [&b"/memfd:"[..], b"/dev/zero", b"/anon_hugepage"].map(|it| self.path.starts_with(it));
        (self.inode == 0 && !self.path.starts_with(b"[v")) || is_in_memory.contains(&true)
    }
}

/// The executable ones of the whole lines of a `/proc/PID/maps`.
pub fn parse_maps(text: &[u8]) -> impl Iterator<Item = Mapping> {
    text.split_inclusive(|&byte| byte == b'\n').filter_map(|line| {
        let mut fields = line.strip_suffix(b"\n")?.splitn(6, |&byte| byte == b' ');
        let mut field = || str::from_utf8(fields.next()?).ok();
        let ((start, end), rights, offset, _device, inode) =
            (field()?.split_once('-')?, field()?, field()?, field()?, field()?);
        let [start, end, offset] = [start, end, offset].map(|number| u64::from_str_radix(number, 16).ok());
        let path = fields.next().unwrap_or_default().trim_ascii_start().to_vec();
        Some(Mapping { start: start?, end: end?, offset: offset?, inode: inode.parse().ok()?, path })
            .filter(|_| rights.contains('x'))
    })
}

#[test]
fn only_whole_lines_of_executable_memory_count() {
    let maps = b"1000-2000 r--p 00000000 08:01 77 /bin/a\n\
                 2000-4000 r-xp 00001000 08:01 77   /bin/a b (deleted)\n\
                 5000-6000 r-xp 00000000 08:01 78 /lib/cut";
    let code =
        Mapping { start: 0x2000, end: 0x4000, offset: 0x1000, inode: 77, path: b"/bin/a b (deleted)".into() };
    assert_eq!(parse_maps(maps).collect::<Vec<_>>(), [code]);
}
