//! Finding the very build of a binary that a profile names, also in the copies that perf keeps.

use std::path::PathBuf;

use perfloom_symbols::{Binary, Resolver, Unavailable};

/// Where `perf record` keeps the files of this build, for `perf report` to find after they have changed.
pub fn in_perfs_cache(resolver: &Resolver, build_id: &[u8], names: &[&str]) -> Vec<PathBuf> {
    let in_home = || Some(PathBuf::from(std::env::var_os("HOME")?).join(".debug"));
    let cache = std::env::var_os("PERF_BUILDID_DIR").map(PathBuf::from).or_else(in_home);
    let (Some(cache), Some((first, rest))) = (cache, build_id.split_first()) else { return Vec::new() };
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    let directory = cache.join(format!(".build-id/{first:02x}/{rest}"));
    resolver.locator.allowed(names.iter().map(|name| directory.join(name)))
}

pub struct Found {
    pub binary: Binary,
    /// Whether only perf's cache has it, where the resolver would not look.
    pub is_cached: bool,
}

/// Without a `build_id`, the first file at the path is taken.
pub fn find(resolver: &Resolver, path: &str, build_id: &[u8]) -> Result<Found, Unavailable> {
    let in_place = Resolver::binary(resolver.locator.candidates(path), build_id, &[]);
    in_place.map(|binary| Found { binary, is_cached: false }).or_else(|why| {
        let cached = Resolver::binary(in_perfs_cache(resolver, build_id, &["elf", "vdso"]), build_id, &[]);
        cached.map(|binary| Found { binary, is_cached: true }).map_err(|_| why)
    })
}
