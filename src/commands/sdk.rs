use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use perfloom_sdk::FILES;

use crate::console;
use crate::staging::write_files;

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
        write_files(&self.prefix, FILES, self.force)?;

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
