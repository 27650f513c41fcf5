//! Runs the `duckdb` command.

use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use perfloom_analysis::{Style, inert};

use crate::Source;

/// What DuckDB prints for a null in CSV. Were it nothing, a row of one null would be a blank line,
/// which readers skip.
const NULL: &str = "\u{e000}null";

pub struct DuckDb(PathBuf);

fn views(sources: &[Source]) -> String {
    // DuckDB takes no empty command.
    sources.iter().map(Source::as_view).collect::<String>() + ";"
}

/// Copies CSV, and keeps its text from becoming a formula in a spreadsheet.
fn copy_inert(from: impl Read, to: impl Write) -> csv::Result<()> {
    let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(to);
    for row in csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(from).records() {
        for cell in &row? {
            writer.write_field(&*inert(if cell == NULL { "" } else { cell }))?;
        }
        writer.write_record(None::<&str>)?;
    }
    Ok(writer.flush()?)
}

impl DuckDb {
    /// Looks on the PATH, and then beside this program, where pip puts it in an environment that is not activated.
    pub fn find() -> Option<Self> {
        let is_program = |path: &PathBuf| {
            path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
        };
        let on_path = std::env::var_os("PATH").unwrap_or_default();
        let beside = std::env::current_exe().ok().and_then(|program| Some(program.parent()?.to_owned()));
        let found =
            std::env::split_paths(&on_path).chain(beside).map(|it| it.join("duckdb")).find(is_program);
        std::path::absolute(found?).ok().map(Self)
    }

    /// It reads no `.duckdbrc`, and stops at the first error.
    fn batch(&self) -> Command {
        let mut command = Command::new(&self.0);
        command.args(["-batch", "-bail", "-init", "/dev/null"]);
        command
    }

    fn cannot_run(&self, cause: io::Error) -> io::Error {
        io::Error::other(format!("cannot run {}: {cause}", self.0.display()))
    }

    /// Makes a new database at `path`, with a table for each source.
    pub fn create(&self, path: &Path, sources: &[Source]) -> io::Result<()> {
        // Each transaction would wait for the disk.
        let script = format!(
            "BEGIN;\n{}COMMIT;\nCHECKPOINT;",
            String::from_iter(sources.iter().map(Source::as_table))
        );
        let mut command = self.batch();
        // DuckDB reads meanings into a path, so it gets only the last part.
        command.current_dir(path.with_file_name("")).args(path.file_name()).arg("-c").arg(script);
        let outcome = command.output().map_err(|cause| self.cannot_run(cause))?;
        let said = String::from_utf8_lossy(&outcome.stderr);
        let failure =
            || format!("duckdb failed ({}): {}", outcome.status, said.lines().next().unwrap_or_default());
        outcome.status.success().then_some(()).ok_or_else(|| io::Error::other(failure()))
    }

    /// Writes the result to `out`, as text no wider than `width`. DuckDB prints its own errors.
    pub fn query(
        &self,
        sources: &[Source],
        query: &str,
        style: Style,
        width: Option<u16>,
        out: &mut impl Write,
    ) -> io::Result<ExitStatus> {
        let mut command = self.batch();
        command.arg("-cmd").arg(views(sources));
        match style {
            // This is the one mode that escapes control characters.
            Style::Text => command.args(["-cmd", ".mode duckbox", "-cmd", ".maxrows -1"]),
            Style::Csv => command.args(["-csv", "-nullvalue", NULL]),
            Style::Json => command.arg("-json"),
        };
        command.arg("-cmd").arg(format!(".maxwidth {}", width.map_or(1_000_000, u32::from)));
        command.arg("-c").arg(query).stdout(Stdio::piped());
        let mut child = command.spawn().map_err(|cause| self.cannot_run(cause))?;
        let copied = child.stdout.take().map_or(Ok(()), |mut rows| match style {
            Style::Csv => copy_inert(rows, out),
            Style::Text | Style::Json => Ok(io::copy(&mut rows, out).and_then(|_| out.flush())?),
        });
        let status = child.wait();
        match copied.map_err(csv::Error::into_kind) {
            Ok(()) => status,
            Err(csv::ErrorKind::Io(cause)) => Err(cause),
            Err(other) => Err(io::Error::other(format!("duckdb printed no CSV: {other:?}"))),
        }
    }

    /// DuckDB's own shell, which reads stdin.
    pub fn shell(&self, sources: &[Source]) -> io::Result<ExitStatus> {
        Command::new(&self.0).arg("-cmd").arg(views(sources)).status().map_err(|cause| self.cannot_run(cause))
    }
}
