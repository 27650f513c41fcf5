use std::io::Write;

use clap::Args;
use clap_complete::Shell;

use crate::console;

/// Print the script with which a shell completes perfloom's commands and flags
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    perfloom completions bash > ~/.local/share/bash-completion/completions/perfloom\n  \
    perfloom completions fish > ~/.config/fish/completions/perfloom.fish")]
pub struct Completions {
    /// The shell that the script is for
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut program: clap::Command) -> anyhow::Result<()> {
        // The generator panics if it cannot write.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut program, "perfloom", &mut script);
        console::to_stdout(|out| out.write_all(&script))
    }
}
