//! An id for launches by MPICH's `mpiexec`, which puts none into the environment.
//!
//! Each host has a proxy that starts its ranks, and all proxies of a launch name the same address of
//! `mpiexec` on their command lines.

use std::fmt::Write;
use std::fs::File;
use std::io::Read;

use arrayvec::ArrayString;

/// Scripts may stand between the proxy and the rank.
const MOST_ANCESTORS: usize = 32;

fn read_start<'a>(pid: u32, name: &str, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let mut path = ArrayString::<32>::new();
    write!(path, "/proc/{pid}/{name}").ok()?;
    let length = File::open(path.as_str()).and_then(|mut file| file.read(buffer)).ok()?;
    Some(&buffer[..length])
}

fn parent_of(pid: u32) -> Option<u32> {
    let mut buffer = [0; 128];
    let after_name = read_start(pid, "stat", &mut buffer)?.rsplit(|&byte| byte == b')').next()?;
    str::from_utf8(after_name).ok()?.split_ascii_whitespace().nth(1)?.parse().ok()
}

/// The host and port of the `mpiexec` that started this process.
pub fn control_address() -> Option<ArrayString<128>> {
    let ancestors = std::iter::successors(Some(std::os::unix::process::parent_id()), |&pid| parent_of(pid));
    ancestors.take(MOST_ANCESTORS).find_map(|pid| {
        let mut buffer = [0; 768];
        let mut words = read_start(pid, "cmdline", &mut buffer)?.split(|&byte| byte == 0);
        words.next().filter(|program| program.ends_with(b"hydra_pmi_proxy"))?;
        words.find(|word| *word == b"--control-port")?;
        ArrayString::from(str::from_utf8(words.next()?).ok()?).ok()
    })
}
