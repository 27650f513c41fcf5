use clap::Args;

use super::serve::Served;

/// Open the viewer in a browser; over ssh, print the tunnel that leads to it
#[derive(Args)]
#[command(after_help = "Example:\n  perfloom view run1")]
pub struct View {
    #[command(flatten)]
    served: Served,
}

impl View {
    pub fn run(self) -> anyhow::Result<()> {
        self.served.run(0, true)
    }
}
