use std::io::{self, Read};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use perfloom_analysis::{Options, health_warning};
use perfloom_api::{Inputs, title_of};
use perfloom_format_legion::viewer;
use perfloom_input::ReadOptions;
use perfloom_model::{Detail, Profile, merge};
use perfloom_serve::{Look, Viewer};

use crate::console;
use crate::input::{pid_in, start_threads};
use crate::server_flags::ServerFlags;
use crate::usage_error::UsageError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// A server of Legion Prof may work for minutes on one tile of a large run.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(600);

/// Open the viewer on archives and servers, ours or Legion Prof's, on one time axis
#[derive(Args)]
#[command(after_help = "Example:\n  perfloom attach legion_prof http://127.0.0.1:8080")]
pub struct Attach {
    /// An archive's directory, .tar.zst or address, or the address of a server
    #[arg(value_name = "URL-or-PATH", required = true)]
    sources: Vec<PathBuf>,
    #[command(flatten)]
    server: ServerFlags,
}

/// The scheme and the host of an address. Its path may hold a token, which is not for the page.
fn site(url: &str) -> &str {
    url.match_indices('/').nth(2).map_or(url, |(end, _)| &url[..end])
}

fn download(url: &str) -> Result<Profile> {
    let base =
        url.split(['#', '?']).next().unwrap_or(url).trim_end_matches("index.html").trim_end_matches('/');
    let config = ureq::Agent::config_builder()
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_recv_response(Some(ANSWER_TIMEOUT));
    // A proxy cannot reach the near end of a tunnel.
    let is_local = ["://localhost", "://127.", "://[::1]"].iter().any(|host| site(url).contains(host));
    let agent: ureq::Agent = config.proxy(ureq::Proxy::try_from_env().filter(|_| !is_local)).build().into();
    let fetch = |path: &str| -> io::Result<Box<dyn Read>> {
        match agent.get(format!("{base}/{path}")).call() {
            Ok(response) => Ok(Box::new(response.into_body().into_reader())),
            Err(cause @ ureq::Error::StatusCode(404)) => Err(io::Error::new(io::ErrorKind::NotFound, cause)),
            Err(cause) => Err(cause.into_io()),
        }
    };
    // What another host says must not decide which of this one's files are opened.
    let without_sources = |profile| Profile { sources: Default::default(), ..profile };
    viewer::read_from(site(url), &fetch, Detail::Full).map(without_sources).with_context(|| {
        format!(
            "{url}: no archive or profile server answers there; check the address, its token and any tunnel"
        )
    })
}

/// Several runs are compared from their starts, not by the wall clock.
fn from_zero(mut profile: Profile) -> Profile {
    profile.frame.epoch_ns = None;
    profile
}

impl Attach {
    pub fn run(self) -> Result<()> {
        if let Some(pid) = pid_in(&self.sources) {
            return Err(UsageError(format!(
                "{pid}: attach opens Legion Prof's archives and servers; to profile the process {pid}, run \
                 `perfloom record --pid {pid}`"
            ))
            .into());
        }
        start_threads(0, None)?;
        let listening = self.server.listen(0)?;
        let mut profiles = Vec::new();
        let mut titles = Vec::new();
        for source in &self.sources {
            let url =
                source.to_str().filter(|text| text.starts_with("http://") || text.starts_with("https://"));
            let paths = std::slice::from_ref(source);
            profiles.push(match url {
                Some(url) => download(url)?,
                None => Inputs::find(paths)?
                    .read(&ReadOptions { copies_stores: true, ..ReadOptions::default() })?,
            });
            titles.push(url.map_or_else(|| title_of(paths), |url| site(url).to_owned()));
        }
        let mut look = Look { title: titles.join(", "), ..Look::default() };
        if profiles.len() > 1 {
            let mut first = 0;
            for (profile, title) in profiles.iter().zip(titles) {
                look.parts.push((title, first..first + profile.tracks.len()));
                first += profile.tracks.len();
            }
            profiles = profiles.into_iter().map(from_zero).collect();
        }
        let profile = merge(profiles)?;
        health_warning(&profile).iter().for_each(|warning| console::warn(warning));
        listening.serve(Viewer::new(profile, Options::default(), look), None, true)
    }
}
