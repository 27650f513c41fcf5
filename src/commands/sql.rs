use std::io::{self, IsTerminal};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Args;
use perfloom_analysis::{Style, TABLES};
use perfloom_sql::{DuckDb, Source, tables_for};
use signal_hook::consts::{SIGINT, SIGPIPE};

use super::table::Format;
use crate::console;
use crate::input::Input;
use crate::mark_flags::MarkFlags;
use crate::usage_error::UsageError;

pub fn find_duckdb() -> Result<DuckDb> {
    DuckDb::find().context(
        "the duckdb command is not on the PATH; get it with `pip install duckdb-cli`, which needs no root, \
         or write the tables with `perfloom export --format parquet`",
    )
}

/// Query the tables with DuckDB, or open its shell on them
///
/// It needs the `duckdb` command, which `pip install duckdb-cli` provides. `perfloom table` lists the tables.
#[derive(Args)]
#[command(
    after_help = "Example:\n  perfloom sql run1 -c \"SELECT function, exclusive FROM functions WHERE metric LIKE 'CPU%' LIMIT 10\""
)]
pub struct Sql {
    /// Run this and end; only the tables that it names are made
    #[arg(short = 'c', long = "command", value_name = "QUERY", allow_hyphen_values = true)]
    query: Option<String>,
    /// How to print its result
    #[arg(long, default_value = "text", requires = "query")]
    format: Format,
    #[command(flatten)]
    marks: MarkFlags,
    #[command(flatten)]
    input: Input,
}

impl Sql {
    pub fn run(self) -> Result<()> {
        let Input { paths, flags } = &self.input;
        let is_query =
            |path: &PathBuf| !path.exists() && path.to_string_lossy().to_lowercase().contains("select ");
        if self.query.is_none() && paths.iter().any(is_query) {
            return Err(UsageError("a query goes after -c: perfloom sql INPUT -c 'SELECT ...'".into()).into());
        }
        let (duckdb, options) = (find_duckdb()?, self.marks.apply(flags.options())?);
        let wanted = self.query.as_deref().map_or_else(|| Vec::from_iter(TABLES), tables_for);
        let tables = flags.loader(options).tables(&flags.find(paths)?, &wanted)?;
        let place = std::env::temp_dir();
        let sources = Source::of_tables(&tables, &wanted, &place).with_context(|| {
            format!("{}: cannot keep the tables there; set TMPDIR to a directory with room", place.display())
        })?;
        drop(tables);

        let status = if let Some(query) = &self.query {
            let style = Style::from(self.format);
            let width = terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0);
            duckdb.query(&sources, query, style, width, &mut console::stdout(style.into()))?
        } else {
            if io::stdin().is_terminal() {
                console::note("SHOW TABLES; lists the tables, and DESCRIBE spans; the columns of one");
                // Ctrl-C is for the shell's query. The tables last only as long as we do.
                signal_hook::flag::register(SIGINT, Arc::new(false.into()))?;
            }
            duckdb.shell(&sources)?
        };
        // The reader has had enough. The launcher from PyPI tells of a signal as shells do.
        let pipe_closed = status.signal() == Some(SIGPIPE) || status.code() == Some(128 + SIGPIPE);
        ensure!(
            status.success() || pipe_closed,
            "duckdb failed ({status}); `perfloom table` lists the tables"
        );
        Ok(())
    }
}
