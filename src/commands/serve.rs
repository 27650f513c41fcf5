use anyhow::Result;
use clap::Args;
use perfloom_serve::server::Index;
use perfloom_serve::{Look, Viewer};

use crate::following::{Followed, wait_for_first_rank};
use crate::input::Input;
use crate::mark_flags::MarkFlags;
use crate::server_flags::ServerFlags;

/// Where `legion_prof serve` listens, and so where its users' tunnels lead.
const SERVE_PORT: u16 = 8080;

#[derive(Args)]
pub struct Served {
    #[command(flatten)]
    marks: MarkFlags,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    server: ServerFlags,
}

impl Served {
    pub fn run(self, default_port: u16, opens_browser: bool) -> Result<()> {
        let options = self.marks.apply(self.input.flags.options())?;
        let listening = self.server.listen(default_port)?;
        let Input { paths, flags } = &self.input;
        wait_for_first_rank(paths);
        let (inputs, loader) = (flags.find(paths)?, flags.loader(options));
        let look = Look::for_inputs(paths);
        // An index shows the store as it is, so no flag may change what is shown.
        let store = inputs.only_store().filter(|_| flags.are_neutral() && self.marks.ranges.is_none());
        if let Some(index) = store.and_then(|store| Index::open(store, &look.title)) {
            return listening.serve_at_once(
                index,
                || Ok(Viewer::load(&loader, &inputs, look)?),
                opens_browser,
            );
        }
        let recording = Followed::of(paths, &loader);
        let viewer = Viewer::load(&loader, &inputs, look)?;
        // What was unpacked for the inputs goes with them.
        drop(inputs);
        listening.serve(viewer, recording, opens_browser)
    }
}

/// Serve the viewer, and the protocol of Legion's prof-viewer, until Ctrl-C
#[derive(Args)]
#[command(after_help = "Example:\n  perfloom serve run1 --port 0")]
pub struct Serve {
    #[command(flatten)]
    served: Served,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        self.served.run(SERVE_PORT, false)
    }
}
