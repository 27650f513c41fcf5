//! `cargo bench [-- GROUP]`: perfloom's costs beside yardsticks that are timed in the same minute.

mod legion;
mod measure;

use std::process::Command;

const GROUPS: &[(&str, fn())] = &[("legion", legion::run)];

fn perfloom(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_perfloom"));
    command.args(line.split_whitespace());
    command
}

fn main() {
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (_, run) in
        GROUPS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
    {
        run();
    }
}
