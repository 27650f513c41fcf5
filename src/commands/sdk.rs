use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use perfloom_sdk::FILES;

use crate::console;
use crate::staging::Destination;

/// Install the stamp library for C, C++ and Fortran: headers, library, pkg-config and CMake files
#[derive(Args)]
#[command(after_help = "Example:\n  perfloom sdk --prefix ~/.local")]
pub struct Sdk {
    /// The directory below which include/ and lib/ go
    #[arg(long, value_name = "DIR")]
    prefix: PathBuf,
    /// Replace files that are there and differ
    #[arg(short, long)]
    force: bool,
}

impl Sdk {
    pub fn run(self) -> anyhow::Result<()> {
        // Every place is checked before any file is written. A rename leaves running programs their old library.
        let mut pending = Vec::new();
        for (name, bytes) in FILES {
            let path = self.prefix.join(name);
            let directory = path.with_file_name("");
            fs::create_dir_all(&directory).with_context(|| {
                format!("{}: cannot make it; choose a prefix that you may write to", directory.display())
            })?;
            if !fs::read(&path).is_ok_and(|present| present == *bytes) {
                pending.push((Destination::file(&path, self.force)?, bytes));
            }
        }
        pending
            .into_iter()
            .try_for_each(|(destination, bytes)| destination.write_file(|out| out.write_all(bytes)))?;

        let prefix = std::path::absolute(&self.prefix)?;
        let prefix = console::shell_word(&prefix.to_string_lossy());
        console::to_stdout(|out| {
            writeln!(out, "The stamp library is in {prefix}. To build with it, use one of:")?;
            writeln!(
                out,
                "  cc app.c -I{prefix}/include -L{prefix}/lib -Wl,-rpath,{prefix}/lib -lperfloom_stamp"
            )?;
            writeln!(
                out,
                "  cc app.c $(PKG_CONFIG_PATH={prefix}/lib/pkgconfig pkg-config --cflags --libs perfloom)"
            )?;
            writeln!(
                out,
                "  cmake -DCMAKE_PREFIX_PATH={prefix}, with find_package(perfloom) and perfloom::stamp"
            )
        })
    }
}
