//! Scans the tables of a database that may be damaged, and may lack tables or columns.

use std::borrow::Cow;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use perfloom_input::ReadError;
use perfloom_input::stream::BROKEN_STREAM;
use perfloom_model::{Losses, Nanos, Value};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::capture::RAW_LIMIT;

/// How every SQLite file starts.
pub const MAGIC: &[u8] = b"SQLite format 3\0";

/// A view may be any query. Scanning all real tables takes under five of SQLite's steps a byte.
const STEPS_PER_BYTE: u64 = 40;
const STEPS_BETWEEN_CHECKS: u16 = 10_000;

#[derive(Clone, Copy)]
pub struct Cell<'a>(ValueRef<'a>);

impl<'a> Cell<'a> {
    pub fn int(self) -> Option<i64> {
        self.0.as_i64().ok()
    }

    /// The cell as a key. A null becomes a key that no row has.
    pub fn id(self) -> i64 {
        self.int().unwrap_or(i64::MIN)
    }

    pub fn time(self) -> Option<Nanos> {
        self.int().filter(|time| (-RAW_LIMIT..RAW_LIMIT).contains(time))
    }

    pub fn float(self) -> Option<f64> {
        self.0.as_f64().ok().or_else(|| self.text().trim().parse().ok())
    }

    pub fn text(self) -> Cow<'a, str> {
        match self.0 {
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes),
            ValueRef::Integer(number) => number.to_string().into(),
            ValueRef::Real(number) => number.to_string().into(),
            ValueRef::Null => "".into(),
        }
    }

    /// Calls `visit` unless the cell is null or empty.
    pub fn with_value(self, visit: impl FnOnce(Value)) {
        match self.0 {
            ValueRef::Integer(number) => visit(Value::Int(number)),
            ValueRef::Real(number) => visit(Value::Float(number)),
            ValueRef::Null | ValueRef::Text([]) => {}
            _ => visit(Value::Text(&self.text())),
        }
    }
}

pub struct Database {
    connection: Connection,
    pub bytes: u64,
    /// The names of the tables and views.
    names: Vec<String>,
    /// What stands before and after the name of each table.
    prefix: &'static str,
    suffix: String,
    /// Each table that could not be read to its end, and why.
    faults: Vec<String>,
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn texts(
    connection: &Connection,
    query: &str,
    parameters: impl rusqlite::Params,
) -> rusqlite::Result<Vec<String>> {
    connection
        .prepare(query)?
        .query_map(parameters, |row| Ok(Cell(row.get_ref(0)?).text().into_owned()))?
        .collect()
}

impl Database {
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        let path_found = path.canonicalize().map_err(ReadError::unreadable(path))?;
        let size = |ending: &str| {
            let mut name = path_found.clone().into_os_string();
            name.push(ending);
            fs::metadata(name).map_or(0, |file| file.len())
        };
        let (bytes, logged) = (size(""), size("-wal"));
        // An immutable file needs no locks, which cluster file systems may lack, and gets no files
        // beside it. But its write-ahead log would be ignored.
        let escaped = path_found.as_os_str().as_bytes().iter().map(|&byte| match byte {
            b'/' => "/".to_owned(),
            _ => format!("%{byte:02x}"),
        });
        let uri = format!("file:{}?immutable={}", escaped.collect::<String>(), u8::from(logged == 0));
        let open = || {
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
                | OpenFlags::SQLITE_OPEN_URI
                | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let mut connection = Connection::open_with_flags(&uri, flags)?;
            // `writable_schema` lets a file that was cut short be read at all.
            connection.execute_batch("PRAGMA trusted_schema = OFF; PRAGMA writable_schema = ON")?;
            let mut checks = (bytes + logged) * STEPS_PER_BYTE / u64::from(STEPS_BETWEEN_CHECKS) + 10;
            let is_over = move || {
                checks = checks.saturating_sub(1);
                checks == 0
            };
            connection.progress_handler(STEPS_BETWEEN_CHECKS.into(), Some(is_over))?;
            let names =
                texts(&connection, "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')", [])?;
            Ok((connection, names))
        };
        let (connection, names) = open().map_err(|cause: rusqlite::Error| {
            let problem = format!("SQLite cannot open it: {}", cause.to_string().escape_debug());
            ReadError::invalid(path, problem, "check that the file is whole")
        })?;
        Ok(Self { connection, bytes, names, prefix: "", suffix: String::new(), faults: Vec::new() })
    }

    /// From now on, tables are named without `prefix`, and without whatever follows the name of the table `sample`.
    /// Nothing follows it if the database has views that stand for the tables.
    pub fn with_prefix(self, prefix: &'static str, sample: &str) -> Self {
        let suffixes = self.names.iter().filter_map(|name| name.strip_prefix(prefix)?.strip_prefix(sample));
        let suffix = suffixes.min().unwrap_or_default().to_owned();
        Self { prefix, suffix, ..self }
    }

    fn name(&self, table: &str) -> String {
        format!("{}{table}{}", self.prefix, self.suffix)
    }

    pub fn has_rows(&self, table: &str) -> bool {
        let query = format!("SELECT 1 FROM {} LIMIT 1", quoted(&self.name(table)));
        texts(&self.connection, &query, []).is_ok_and(|rows| !rows.is_empty())
    }

    pub fn has(&self, table: &str) -> bool {
        self.names.contains(&self.name(table))
    }

    /// Each row of `table`. A column that it lacks is null.
    pub fn rows<const N: usize>(
        &mut self,
        table: &str,
        columns: [&str; N],
        mut visit: impl FnMut([Cell; N]),
    ) {
        self.scan(table, &columns, &mut |row| {
            visit(std::array::from_fn(|at| Cell(row.get_ref(at).unwrap_or(ValueRef::Null))))
        });
    }

    fn scan(&mut self, table: &str, columns: &[&str], visit: &mut dyn FnMut(&rusqlite::Row)) {
        let name = self.name(table);
        let mut scan = || -> rusqlite::Result<()> {
            let present = texts(&self.connection, "SELECT name FROM pragma_table_info(?)", [&name])?;
            let selected = |column: &&str| match present.iter().any(|name| name == column) {
                true => quoted(column),
                false => "NULL".to_owned(),
            };
            let columns: Vec<String> = columns.iter().map(selected).collect();
            let mut statement =
                self.connection.prepare(&format!("SELECT {} FROM {}", columns.join(","), quoted(&name)))?;
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                visit(row);
            }
            Ok(())
        };
        if let Some(Err(cause)) = self.has(table).then(&mut scan) {
            let cause = match cause.sqlite_error_code() {
                Some(ErrorCode::OperationInterrupted) => format!(
                    "its views are beyond the limit of {STEPS_PER_BYTE} steps of SQLite for each byte"
                ),
                _ => cause.to_string(),
            };
            self.faults.push(format!("first in {}{table}: {cause}", self.prefix));
        }
    }

    pub fn report(&self, losses: &mut Losses) {
        losses.add(BROKEN_STREAM, self.faults.len() as u64, || self.faults[0].clone());
    }
}
