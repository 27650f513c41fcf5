//! Debug files from the debuginfod servers that `DEBUGINFOD_URLS` names, through the cache that elfutils and
//! gdb use. A server is told only a build id.

use std::env;
use std::fs::{self, DirBuilder};
use std::io::{self, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use perfloom_model::limits::WHOLE_FILE;

/// For all the downloads for one input, unless `DEBUGINFOD_MAXTIME` says otherwise.
const USUAL_TIME: Duration = Duration::from_secs(60);

/// Clusters often have the variable set, and no way out.
const CONNECT_TIME: Duration = Duration::from_secs(3);

/// An empty file in the cache says that no server had the build. It holds this long, as in elfutils.
const MISS_LIFETIME: Duration = Duration::from_secs(600);

/// Real ones have 8 to 32 bytes. A profile can claim any.
const LONGEST_BUILD_ID: usize = 64;

#[derive(Debug)]
pub struct Debuginfod {
    servers: Vec<String>,
    cache: PathBuf,
    most_time: Duration,
    most_bytes: u64,
    first_request: OnceLock<Instant>,
    /// The servers that failed, with the cause. They are not asked again.
    failures: Mutex<Vec<(String, String)>>,
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn positive(variable: &str) -> Option<u64> {
    env::var(variable).ok()?.parse().ok().filter(|&number| number > 0)
}

fn cache_directory() -> Option<PathBuf> {
    let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let older = || Some(set("HOME")?.join(".debuginfod_client_cache")).filter(|path| path.is_dir());
    let caches = || set("XDG_CACHE_HOME").or_else(|| Some(set("HOME")?.join(".cache")));
    set("DEBUGINFOD_CACHE_PATH").or_else(older).or_else(|| Some(caches()?.join("debuginfod_client")))
}

/// The servers in a value of `DEBUGINFOD_URLS`. Those whose files must have their signatures checked are left
/// out, as that is not done here.
fn servers_in(list: &str) -> Vec<String> {
    let (mut servers, mut needs_signature) = (Vec::new(), false);
    for word in list.split_ascii_whitespace() {
        match word.strip_prefix("ima:") {
            Some(policy) => needs_signature = policy == "enforcing",
            None if needs_signature => {}
            None if word.contains("://") => servers.push(word.trim_end_matches('/').to_owned()),
            None => servers.push(format!("http://{}", word.trim_end_matches('/'))),
        }
    }
    servers
}

impl Debuginfod {
    /// `None` unless the user has named a server.
    pub fn from_environment() -> Option<Self> {
        Some(Self {
            servers: Some(servers_in(&env::var("DEBUGINFOD_URLS").ok()?)).filter(|all| !all.is_empty())?,
            cache: cache_directory()?,
            most_time: positive("DEBUGINFOD_MAXTIME")
                .map_or(USUAL_TIME, |it| Duration::from_secs(it.min(1 << 20))),
            most_bytes: positive("DEBUGINFOD_MAXSIZE").unwrap_or(u64::MAX).min(WHOLE_FILE.most as u64),
            first_request: OnceLock::new(),
            failures: Mutex::default(),
        })
    }

    /// A sentence for each server that failed.
    pub fn complaints(&self) -> Vec<String> {
        let failures = self.failures.lock().unwrap();
        let sentence = |(server, cause): &(String, String)| {
            // An address may hold a password.
            let host = server.rsplit_once('@').map_or(server.as_str(), |(_, host)| host);
            format!(
                "debuginfod: {host} failed ({cause}), so some code may lack names or lines; raise \
                 DEBUGINFOD_MAXTIME, or unset DEBUGINFOD_URLS"
            )
        };
        failures.iter().map(sentence).collect()
    }

    fn has_failed(&self, server: &str) -> bool {
        self.failures.lock().unwrap().iter().any(|(failed, _)| failed == server)
    }

    /// The debug file of this build, from the cache or else from the first server that has it. `is_right` tells
    /// whether a file is of the build.
    pub fn fetch(&self, build_id: &[u8], is_right: &dyn Fn(&Path) -> bool) -> Option<PathBuf> {
        if build_id.is_empty() || build_id.len() > LONGEST_BUILD_ID {
            return None;
        }
        let path = self.cache.join(hex(build_id)).join("debuginfo");
        let is_known_miss = |file: fs::Metadata| {
            file.len() == 0
                && file.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age < MISS_LIFETIME))
        };
        if path.metadata().is_ok_and(is_known_miss) {
            return None;
        }
        if is_right(&path) {
            return Some(path);
        }
        let mut is_on_no_server = true;
        for server in &self.servers {
            if self.has_failed(server) {
                is_on_no_server = false;
                continue;
            }
            match self.download(server, build_id, &path, is_right) {
                Ok(true) => return Some(path),
                Ok(false) => {}
                Err(cause) => {
                    is_on_no_server = false;
                    let mut failures = self.failures.lock().unwrap();
                    if failures.iter().all(|(failed, _)| failed != server) {
                        failures.push((server.clone(), cause.to_string()));
                    }
                }
            }
        }
        if is_on_no_server {
            // If the cache cannot be written, the servers are only asked again.
            let _ = new_file_beside(&path).map(|empty| empty.persist(&path));
        }
        None
    }

    /// Whether the server had the file. It gets its name only when it is whole, and of the right build.
    fn download(
        &self,
        server: &str,
        build_id: &[u8],
        path: &Path,
        is_right: &dyn Fn(&Path) -> bool,
    ) -> io::Result<bool> {
        let left = self.most_time.saturating_sub(self.first_request.get_or_init(Instant::now).elapsed());
        if left.is_zero() {
            return Err(io::ErrorKind::TimedOut.into());
        }
        let config =
            ureq::Agent::config_builder().timeout_connect(Some(CONNECT_TIME)).timeout_global(Some(left));
        let agent: ureq::Agent = config.build().into();
        let response = match agent.get(format!("{server}/buildid/{}/debuginfo", hex(build_id))).call() {
            Err(ureq::Error::StatusCode(404)) => return Ok(false),
            response => response.map_err(ureq::Error::into_io)?,
        };
        let too_large = || io::Error::other(format!("a file has over {} bytes", self.most_bytes));
        if response.body().content_length().is_some_and(|length| length > self.most_bytes) {
            return Err(too_large());
        }
        let mut partial = new_file_beside(path)?;
        let mut body = response.into_body().into_reader().take(self.most_bytes + 1);
        if io::copy(&mut body, partial.as_file_mut())? > self.most_bytes {
            return Err(too_large());
        }
        if !is_right(partial.path()) {
            return Err(io::Error::other("it sent a file of another build"));
        }
        partial.persist(path)?;
        Ok(true)
    }
}

fn new_file_beside(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    let directory = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    tempfile::Builder::new().prefix("debuginfo.").tempfile_in(directory)
}

#[test]
fn servers_that_need_signatures_are_left_out() {
    let list = "https://a.test/ ima:enforcing https://b.test ima:ignore c.test:8002";
    assert_eq!(servers_in(list), ["https://a.test", "http://c.test:8002"]);
}
