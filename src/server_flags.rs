//! Where a server listens, and how its user gets there: by a browser, or through a tunnel.

use std::io::Write;
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use perfloom_analysis::printable;
use perfloom_legion_prof::ProfViewer;
use perfloom_recording_codec::host;
use perfloom_resources::threads::NoThreads;
use perfloom_resources::usage;
use perfloom_serve::Viewer;
use perfloom_serve::server::{self, Growing, Guard, Handover, Index};

use crate::console;

/// Time enough for a browser to start and read the file that sends it to us.
const LAUNCHER_LIFETIME: Duration = Duration::from_secs(60);

const STOPPED: &str = "the server has stopped";

fn origin(text: &str) -> Result<String, String> {
    let site = text.strip_suffix('/').unwrap_or(text);
    let is_origin = site.split_once("://").is_some_and(|(_, host)| !host.is_empty() && !host.contains('/'));
    (is_origin || site == "*")
        .then(|| site.to_owned())
        .ok_or_else(|| "give a site such as https://legion.stanford.edu, or *".to_owned())
}

#[derive(Args)]
#[command(next_help_heading = "Server")]
pub struct ServerFlags {
    /// The address to listen on; any but loopback lets other hosts connect, without encryption
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The port to listen on; 0 picks a free one [default: 8080 for serve, else 0]
    #[arg(long)]
    port: Option<u16>,
    /// Leave the random token out of the address, so that every user of this host can read the profile
    #[arg(long)]
    no_token: bool,
    /// Let web pages from this site read the profile, if they know its address; may be repeated
    #[arg(long, value_name = "ORIGIN", value_parser = origin)]
    allow_origin: Vec<String>,
}

/// A socket that is taken before the profile is read, so that a busy port fails at once.
pub struct Listening {
    listener: TcpListener,
    address: SocketAddr,
    guard: Guard,
}

impl ServerFlags {
    pub fn listen(&self, default_port: u16) -> Result<Listening> {
        let name = self.host.trim_matches(['[', ']']);
        let port = self.port.unwrap_or(default_port);
        let listener = TcpListener::bind((name, port)).with_context(|| {
            format!("cannot listen on {name} port {port}; check --host, or give --port 0 for any free port")
        })?;
        let address = listener.local_addr()?;
        let is_exposed = !address.ip().is_loopback();
        let own_name = host::name();
        let own_names =
            [own_name.split('.').next().unwrap_or_default(), &own_name].into_iter().filter(|_| is_exposed);
        let guard = Guard {
            token: (!self.no_token).then(server::new_token).transpose().context("cannot make a token")?,
            host_names: own_names.chain([name]).map(str::to_owned).collect(),
            is_exposed,
            origins: self.allow_origin.clone(),
        };
        Ok(Listening { listener, address, guard })
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Listening {
    fn url(&self) -> String {
        let place = match self.address.ip().is_unspecified() {
            true => format!("{}:{}", host::name(), self.address.port()),
            false => self.address.to_string(),
        };
        format!(
            "http://{place}/{}",
            self.guard.token.as_ref().map(|token| format!("{token}/")).unwrap_or_default()
        )
    }

    /// The command that brings the port to the user's own machine, if this is not it. It names this very
    /// host, as a cluster's common name leads to any of its login nodes.
    fn tunnel(&self) -> Option<String> {
        let connection = variable("SSH_CONNECTION").filter(|_| !self.guard.is_exposed)?;
        let account = |host: &str| {
            console::shell_word(&variable("USER").map_or(host.to_owned(), |user| format!("{user}@{host}")))
        };
        let ssh_port =
            connection.split(' ').nth(3).and_then(|port| port.parse::<u16>().ok()).filter(|&port| port != 22);
        let route = match (
            variable(perfloom_launcher::scheduler::SUBMIT_HOST).filter(|login| *login != host::name()),
            ssh_port,
        ) {
            (Some(login), _) => format!("-J {} ", account(&login)),
            (None, Some(port)) => format!("-p {port} "),
            (None, None) => String::new(),
        };
        // The address that was printed must work at the near end too.
        let is_usual = self.address.ip() == IpAddr::from([127, 0, 0, 1]);
        let near_end = if is_usual { self.address.port().to_string() } else { self.address.to_string() };
        let forward = console::shell_word(&format!("{near_end}:{}", self.address));
        Some(format!("ssh -N -L {forward} {route}{}", account(&host::name())))
    }

    /// Prints the address, and answers until the process is ended. The `recording` is followed if its job still runs.
    pub fn serve(
        self,
        viewer: Viewer,
        recording: Option<Box<dyn Growing>>,
        opens_browser: bool,
    ) -> Result<()> {
        let (server, handover) = self.ready(None)?;
        handover.give(viewer, recording);
        self.announce(opens_browser)?;
        usage::return_free_memory();
        server.run(self.listener).context(STOPPED)
    }

    /// The same for a store with an `index`, from which it answers while `load` reads the store.
    pub fn serve_at_once(
        self,
        index: Index,
        load: impl FnOnce() -> Result<Viewer>,
        opens_browser: bool,
    ) -> Result<()> {
        let (server, handover) = self.ready(Some(index))?;
        let listener = self.listener.try_clone()?;
        // Loading stays on the main thread, which is one of the global pool's.
        let serving =
            std::thread::Builder::new().spawn(move || server.run(listener)).map_err(|_| NoThreads)?;
        self.announce(opens_browser)?;
        let viewer = load()?;
        ensure!(
            !handover.is_store_replaced(),
            "the store was replaced while it was being loaded; start again"
        );
        handover.give(viewer, None);
        usage::return_free_memory();
        serving.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).context(STOPPED)
    }

    fn ready(&self, index: Option<Index>) -> Result<(server::Ready, Handover), NoThreads> {
        server::Ready::new(index, || Box::new(ProfViewer::default()), self.guard.clone())
    }

    /// Tells the user the address, and how to get there.
    fn announce(&self, opens_browser: bool) -> Result<()> {
        let url = self.url();
        let tunnel = self.tunnel();
        console::to_stdout(|out| {
            [Some(&url), tunnel.as_ref()]
                .into_iter()
                .flatten()
                .try_for_each(|line| writeln!(out, "{}", printable(line)))
        })?;
        let has_screen =
            ["BROWSER", "DISPLAY", "WAYLAND_DISPLAY"].into_iter().any(|name| variable(name).is_some());
        if tunnel.is_some() {
            console::note(
                "run that ssh command on your own machine, then open the address there; Ctrl-C stops the server",
            );
        } else if opens_browser && has_screen {
            if let Err(cause) = open_in_browser(&url) {
                console::warn(&format!(
                    "cannot start a browser ({cause}); open the address yourself, or set BROWSER"
                ));
            }
        } else {
            console::note("open that address in a browser; Ctrl-C stops the server");
        }
        Ok(())
    }
}

/// Every user can see a command line, so the browser gets a private file that leads to the address.
fn open_in_browser(url: &str) -> std::io::Result<()> {
    let mut launcher = tempfile::Builder::new().prefix("perfloom-").suffix(".html").tempfile()?;
    writeln!(
        launcher,
        "<!doctype html><meta http-equiv=\"refresh\" content=\"0;url={url}\"><title>perfloom</title>"
    )?;
    let mut browser = Command::new(variable("BROWSER").unwrap_or_else(|| "xdg-open".to_owned()));
    let mut browser = browser
        .arg(launcher.path())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    std::thread::Builder::new().spawn(move || {
        std::thread::sleep(LAUNCHER_LIFETIME);
        drop(launcher);
        browser.wait()
    })?;
    Ok(())
}
