//! The C types of NVTXW that we use. The two generations of the interface have the same version
//! number and different tables; `tests/programs/nvtxw_backend.c` checks both against NVIDIA's headers.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null;

/// 0 is success.
pub type Code = i32;
pub type Handle = *mut c_void;
pub type GetInterface = unsafe extern "C" fn(version: i32, table: *mut *const c_void) -> Code;
pub type LoadImplementation = unsafe extern "C" fn(config: *const c_char, *mut Option<GetInterface>) -> Code;
pub type Finalize = unsafe extern "C" fn();
pub type Close = unsafe extern "C" fn(Handle) -> Code;
pub type EventWrite = unsafe extern "C" fn(stream: Handle, *const Payload, count: usize) -> Code;

pub const INTERFACE_VERSION: i32 = 2;

/// The table of 2024.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct OldTable {
    pub size: usize,
    pub session_begin: Option<unsafe extern "C" fn(*mut Handle, *const SessionAttributes) -> Code>,
    pub session_end: Option<Close>,
    pub stream_open: Option<unsafe extern "C" fn(*mut Handle, Handle, *const OldStreamAttributes) -> Code>,
    pub stream_close: Option<Close>,
    _scope_register: usize,
    pub schema_register: Option<unsafe extern "C" fn(stream: Handle, *const Schema) -> Code>,
    _enum_register: usize,
    pub event_write: Option<EventWrite>,
}

/// The start of the table of 2026.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct NewTable {
    pub session_begin: Option<unsafe extern "C" fn(*const SessionAttributes, *mut Handle) -> Code>,
    pub session_end: Option<Close>,
    pub domain_register: Option<unsafe extern "C" fn(Handle, *const DomainAttributes, *mut Handle) -> Code>,
    _category_to_scope_register: [usize; 4],
    pub schema_register: Option<unsafe extern "C" fn(domain: Handle, *const Schema, id: *mut u64) -> Code>,
    _enum_to_time_domain_register: [usize; 3],
    pub stream_open: Option<unsafe extern "C" fn(Handle, *const NewStreamAttributes, *mut Handle) -> Code>,
    pub stream_close: Option<Close>,
    pub event_write: Option<EventWrite>,
}

#[repr(C)]
pub struct SessionAttributes {
    pub size: usize,
    pub name: *const c_char,
    pub config: *const c_char,
}

#[repr(C)]
pub struct DomainAttributes {
    pub size: usize,
    pub name: *const c_char,
}

/// The default promises no order of events.
#[repr(C)]
#[derive(Default)]
pub struct Ordering {
    interleaving: i16,
    kind: i16,
    skid: i32,
    skid_amount: i64,
}

#[repr(C)]
pub struct OldStreamAttributes {
    pub size: usize,
    pub name: *const c_char,
    pub domain: *const c_char,
    pub scope_path: *const c_char,
    pub ordering: Ordering,
}

#[repr(C)]
pub struct NewStreamAttributes {
    pub size: usize,
    pub name: *const c_char,
    pub domain: Handle,
    pub scope: u64,
    pub time_domain: u64,
    pub ordering: Ordering,
}

#[repr(C)]
pub struct Payload {
    pub schema: u64,
    pub size: usize,
    pub bytes: *const c_void,
}

#[repr(C)]
pub struct Entry {
    flags: u64,
    kind: u64,
    name: *const c_char,
    description: *const c_char,
    detail: u64,
    offset: u64,
    semantics: *const c_void,
    reserved: *const c_void,
}

impl Entry {
    pub const POINTER: u64 = 1 << 1;
    pub const ZERO_TERMINATED: u64 = 2 << 4;
    pub const MESSAGE: u64 = 1 << 10;
    pub const BEGIN_TIME: u64 = 2 << 10 | 1 << 12;
    pub const END_TIME: u64 = 2 << 10 | 2 << 12;

    pub const I64: u64 = 17;
    pub const U64: u64 = 18;
    pub const COLOR: u64 = 69;
    pub const STRING: u64 = 75;
    pub const UTF8_STRING: u64 = 76;

    /// An offset of 0 puts an entry where C would.
    pub fn new(name: &'static CStr, kind: u64, flags: u64, offset: usize) -> Self {
        let (name, offset) = (name.as_ptr(), offset as u64);
        Self {
            flags,
            kind,
            name,
            description: null(),
            detail: 0,
            offset,
            semantics: null(),
            reserved: null(),
        }
    }
}

#[repr(C)]
pub struct Schema {
    /// Which of the others are set.
    mask: u64,
    name: *const c_char,
    kind: u64,
    flags: u64,
    entries: *const Entry,
    entry_count: usize,
    static_size: usize,
    alignment: usize,
    id: u64,
    extension: *const c_void,
}

impl Schema {
    pub const REFERENCED: u64 = 1 << 2;
    pub const START_END_RANGE: u64 = 3 << 3;

    /// A `static_size` of 0 makes it dynamic. With an `id` of 0, the back end chooses one.
    pub fn new(
        name: Option<&'static CStr>,
        flags: u64,
        entries: &[Entry],
        static_size: usize,
        id: u64,
    ) -> Self {
        let is_set = [name.is_some(), true, flags != 0, true, true, static_size != 0, false, id != 0];
        Self {
            mask: (1..).zip(is_set).map(|(bit, is_set)| u64::from(is_set) << bit).sum(),
            name: name.map_or(null(), CStr::as_ptr),
            kind: if static_size == 0 { 2 } else { 1 },
            flags,
            entries: entries.as_ptr(),
            entry_count: entries.len(),
            static_size,
            alignment: 0,
            id,
            extension: null(),
        }
    }
}
