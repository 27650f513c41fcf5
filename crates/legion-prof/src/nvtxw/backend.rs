//! A loaded back end, behind one safe interface for both generations.
//!
//! Every call is sound for the same reason: the library exported the entry point of that generation,
//! so its table has that layout; the library is never unloaded; handles come from it and are not used
//! after they are closed; and what the arguments point to outlives the call.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::io;
use std::mem::offset_of;
use std::ptr::{from_ref, null, null_mut};

use libloading::Library;

use super::abi::*;

/// The ids that Legion Prof gives its schemas.
const OLD_SCHEMAS: Schemas = Schemas { title: 0x2c0ffee, range: 0x1c0ffee };

#[derive(Clone, Copy)]
enum Table {
    Old(OldTable),
    New(NewTable),
}

pub struct Backend {
    table: Table,
    finalize: Option<Finalize>,
}

pub struct Session<'a> {
    table: &'a Table,
    handle: Handle,
}

#[derive(Default)]
struct Schemas {
    title: u64,
    range: u64,
}

pub struct Stream<'a> {
    table: &'a Table,
    handle: Handle,
    schemas: Schemas,
}

#[repr(C)]
struct OldRange {
    start: i64,
    end: i64,
    title: *const c_char,
    color: u32,
    padding: u32,
}

#[repr(C)]
struct NewRange {
    start: i64,
    end: i64,
    color: u32,
    padding: u32,
}

/// `code` is `None` if the table lacks the function.
fn check(function: &str, code: Option<Code>) -> io::Result<()> {
    match code {
        Some(0) => Ok(()),
        Some(code) => Err(io::Error::other(format!("the back end's {function} failed with code {code}"))),
        None => Err(io::Error::other(format!("the back end has no {function}"))),
    }
}

/// Calls a function of the back end, if it has that.
macro_rules! call {
    ($name:literal, $function:expr, $($argument:expr),*) => {
        // SAFETY: see the top of this file.
        check($name, $function.map(|function| unsafe { function($($argument),*) }))
    };
}

fn table_of(get_interface: Option<GetInterface>) -> io::Result<*const c_void> {
    let mut table = null();
    call!("GetInterface", get_interface, INTERFACE_VERSION, &mut table)?;
    check("table of functions", (!table.is_null()).then_some(0)).map(|()| table)
}

impl Backend {
    /// `name` goes to `dlopen`.
    pub fn open(name: &OsStr) -> io::Result<Self> {
        // SAFETY: this runs the library's initialisers, and the user has chosen to run that library.
        let library = unsafe { Library::new(name) }.map_err(|error| {
            io::Error::other(std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string))
        })?;
        let library: &Library = Box::leak(Box::new(library));
        // SAFETY: NVIDIA's headers give these names these types.
        let (old, new, [unload, finalize]) = unsafe {
            (
                library.get::<LoadImplementation>("nvtxwLoadImplementation").ok().map(|symbol| *symbol),
                library.get::<GetInterface>("nvtxwGetInterface").ok().map(|symbol| *symbol),
                ["nvtxwUnloadImplementation", "nvtxwFinalize"]
                    .map(|name| library.get::<Finalize>(name).ok().map(|symbol| *symbol)),
            )
        };
        // Of a library that has both, the old way is the one that Legion Prof is known to work with.
        if old.is_some() {
            let mut get_interface = None;
            call!("nvtxwLoadImplementation", old, null(), &mut get_interface)?;
            let table = table_of(get_interface)?;
            // SAFETY: the table starts with its size, and is read whole only if it is that large.
            let table = unsafe {
                (*table.cast::<usize>() >= size_of::<OldTable>()).then(|| *table.cast::<OldTable>())
            };
            let table =
                table.ok_or_else(|| io::Error::other("the back end's table of functions is too short"))?;
            Ok(Self { table: Table::Old(table), finalize: unload })
        } else if new.is_some() {
            let table = table_of(new)?;
            // SAFETY: a table of this version has a fixed size, of which ours is the start.
            Ok(Self { table: Table::New(unsafe { *table.cast::<NewTable>() }), finalize })
        } else {
            let exports = "exports neither nvtxwLoadImplementation nor nvtxwGetInterface";
            Err(io::Error::other(format!("{} {exports}", name.display())))
        }
    }

    /// Runs one session, and lets the back end clean up. After an error it is left unfinished, as
    /// ending it would write a report.
    pub(super) fn run(
        self,
        name: &CStr,
        config: Option<&CStr>,
        fill: impl FnOnce(&Session) -> io::Result<()>,
    ) -> io::Result<()> {
        let (name, config) = (name.as_ptr(), config.map_or(null(), CStr::as_ptr));
        let attributes = SessionAttributes { size: size_of::<SessionAttributes>(), name, config };
        let mut handle = null_mut();
        let end = match self.table {
            Table::Old(table) => call!("SessionBegin", table.session_begin, &mut handle, &attributes)
                .and(Ok(table.session_end)),
            Table::New(table) => call!("SessionBegin", table.session_begin, &attributes, &mut handle)
                .and(Ok(table.session_end)),
        }?;
        fill(&Session { table: &self.table, handle })?;
        call!("SessionEnd", end, handle)?;
        if let Some(finalize) = self.finalize {
            // SAFETY: the only session has ended, and `self` is used up.
            unsafe { finalize() };
        }
        Ok(())
    }
}

impl Session<'_> {
    /// Each stream must have a name and a domain of its own.
    pub fn open_stream(&self, name: &CStr, domain: &CStr) -> io::Result<Stream<'_>> {
        let (handle, schemas) = match self.table {
            Table::Old(table) => self.open_old(table, name.as_ptr(), domain.as_ptr()),
            Table::New(table) => self.open_new(table, name.as_ptr(), domain.as_ptr()),
        }?;
        Ok(Stream { table: self.table, handle, schemas })
    }

    /// The schemas are Legion Prof's.
    fn open_old(
        &self,
        table: &OldTable,
        name: *const c_char,
        domain: *const c_char,
    ) -> io::Result<(Handle, Schemas)> {
        let (size, ordering, mut stream) =
            (size_of::<OldStreamAttributes>(), Ordering::default(), null_mut());
        let attributes = OldStreamAttributes { size, name, domain, scope_path: null(), ordering };
        call!("StreamOpen", table.stream_open, &mut stream, self.handle, &attributes)?;
        let title = [Entry::new(c"name", Entry::STRING, Entry::MESSAGE | Entry::ZERO_TERMINATED, 0)];
        let range = [
            Entry::new(c"time_start", Entry::U64, Entry::BEGIN_TIME, 0),
            Entry::new(c"time_stop", Entry::U64, Entry::END_TIME, 0),
            Entry::new(c"name", Entry::STRING, Entry::MESSAGE | Entry::POINTER, 0),
            Entry::new(c"color", Entry::COLOR, 0, 0),
        ];
        for schema in [
            Schema::new(None, Schema::REFERENCED, &title, 0, OLD_SCHEMAS.title),
            Schema::new(Some(c"Legion Event"), 0, &range, size_of::<OldRange>(), OLD_SCHEMAS.range),
        ] {
            call!("SchemaRegister", table.schema_register, stream, &schema)?;
        }
        Ok((stream, OLD_SCHEMAS))
    }

    /// The schemas are laid out as NVIDIA's helper for a range with a UTF-8 message lays out its own.
    fn open_new(
        &self,
        table: &NewTable,
        name: *const c_char,
        domain_name: *const c_char,
    ) -> io::Result<(Handle, Schemas)> {
        let (mut domain, mut stream, mut ids) = (null_mut(), null_mut(), Schemas::default());
        let attributes = DomainAttributes { size: size_of::<DomainAttributes>(), name: domain_name };
        call!("DomainRegister", table.domain_register, self.handle, &attributes, &mut domain)?;
        let title = [Entry::new(c"message", Entry::UTF8_STRING, Entry::MESSAGE | Entry::ZERO_TERMINATED, 0)];
        let range = [
            Entry::new(c"start", Entry::I64, Entry::BEGIN_TIME, offset_of!(NewRange, start)),
            Entry::new(c"end", Entry::I64, Entry::END_TIME, offset_of!(NewRange, end)),
            Entry::new(c"color", Entry::COLOR, 0, offset_of!(NewRange, color)),
        ];
        for (schema, id) in [
            (Schema::new(None, 0, &title, 0, 0), &mut ids.title),
            (Schema::new(None, Schema::START_END_RANGE, &range, size_of::<NewRange>(), 0), &mut ids.range),
        ] {
            call!("SchemaRegister", table.schema_register, domain, &schema, id)?;
        }
        let (size, ordering) = (size_of::<NewStreamAttributes>(), Ordering::default());
        let attributes = NewStreamAttributes { size, name, domain, scope: 0, time_domain: 0, ordering };
        call!("StreamOpen", table.stream_open, self.handle, &attributes, &mut stream)?;
        Ok((stream, ids))
    }
}

impl Stream<'_> {
    /// Times are nanoseconds since 1970, and `color` is ARGB.
    pub fn write_range(&self, title: &CStr, start: i64, end: i64, color: u32) -> io::Result<()> {
        fn payload<T>(schema: u64, range: &T) -> Payload {
            Payload { schema, size: size_of::<T>(), bytes: from_ref(range).cast() }
        }
        let text = |size| Payload { schema: self.schemas.title, size, bytes: title.as_ptr().cast() };
        let write = |function: Option<EventWrite>, payloads: [Payload; 2]| {
            call!("EventWrite", function, self.handle, payloads.as_ptr(), payloads.len())
        };
        match self.table {
            Table::Old(table) => {
                let range = OldRange { start, end, title: title.as_ptr(), color, padding: 0 };
                // A size of all ones leaves the measuring to the back end.
                write(table.event_write, [text(usize::MAX), payload(self.schemas.range, &range)])
            }
            Table::New(table) => {
                let range = NewRange { start, end, color, padding: 0 };
                write(
                    table.event_write,
                    [payload(self.schemas.range, &range), text(title.count_bytes().max(1))],
                )
            }
        }
    }

    pub fn close(self) -> io::Result<()> {
        let (Table::Old(OldTable { stream_close, .. }) | Table::New(NewTable { stream_close, .. })) =
            self.table;
        call!("StreamClose", stream_close, self.handle)
    }
}
