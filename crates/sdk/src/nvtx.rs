//! The library as an NVTX injection, which a program loads when `NVTX_INJECTION64_PATH` names it.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ffi::{c_int, c_uint, c_void};

use perfloom_stamp::raw::{self, Name};

use crate::c_text::{CText, Handle};

const CATEGORY: &[u8] = b"nvtx";

const CALLBACKS_EXPORT: u32 = 1;
const CORE_MODULE: c_int = 1;
const DOMAINS_MODULE: c_int = 5;

/// `NvtxExportTableCallbacks`.
#[repr(C)]
struct Callbacks {
    size: usize,
    /// Gives a module's table: one pointer per function, to where the program keeps that function.
    module_table: Option<
        unsafe extern "C" fn(
            module: c_int,
            table: *mut *const *mut *const c_void,
            last: *mut c_uint,
        ) -> c_int,
    >,
}

/// A `wchar_t` string that a caller passed, or null.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct WideText(*const u32);

impl WideText {
    fn text(self) -> String {
        if self.0.is_null() {
            return String::new();
        }
        // SAFETY: NVTX's contract is a terminated string, and reading stops at the terminator.
        let units = (0..).map(|at| unsafe { *self.0.add(at) }).take_while(|&unit| unit != 0);
        units.map(|unit| char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
    }
}

#[repr(C)]
union Message {
    narrow: CText,
    wide: WideText,
    registered: Handle,
}

/// `nvtxEventAttributes_t`.
#[repr(C)]
struct Attributes {
    _version_and_size: [u16; 2],
    _category_and_colour: [u32; 3],
    payload_type: i32,
    payload: [u64; 1],
    message_type: i32,
    message: Message,
}

type Event<'a> = Option<&'a Attributes>;

fn message(event: Event<'_>) -> Cow<'_, [u8]> {
    let Some(Attributes { message_type, message, .. }) = event else { return Cow::default() };
    // SAFETY: the type says which member of the union the caller set.
    unsafe {
        match message_type {
            1 => message.narrow.bytes().into(),
            2 => message.wide.text().into_bytes().into(),
            3 => message.registered.bytes().unwrap_or_default().into(),
            _ => Cow::default(),
        }
    }
}

fn payload(event: Event) -> String {
    let Some(&Attributes { payload_type, payload: [bits], .. }) = event else { return String::new() };
    let [a, b, c, d, ..] = bits.to_ne_bytes();
    match payload_type {
        1 => format!("payload={bits}"),
        2 => format!("payload={}", bits as i64),
        3 => format!("payload={}", f64::from_bits(bits)),
        4 => format!("payload={}", u32::from_ne_bytes([a, b, c, d])),
        5 => format!("payload={}", i32::from_ne_bytes([a, b, c, d])),
        6 => format!("payload={}", f32::from_ne_bytes([a, b, c, d])),
        _ => String::new(),
    }
}

/// A domain's handle holds the category of its spans. Null is the default domain.
fn name(domain: Option<Handle>, text: &[u8]) -> Name<'_> {
    Name::copied(text).in_category(domain.and_then(Handle::bytes).unwrap_or(CATEGORY))
}

thread_local! {
    /// The pushed ranges, each with the address of its domain's category, its id and its level.
    /// Every domain has a stack of its own, so they cannot go on the thread's stack of spans.
    static PUSHED: RefCell<Vec<(usize, u64, c_int)>> = const { RefCell::new(Vec::new()) };
}

fn domain_key(domain: Option<Handle>) -> usize {
    domain.and_then(Handle::bytes).map_or(0, |category| category.as_ptr().addr())
}

/// Both return the level of the range in its domain, from 0, or -1.
fn push(domain: Option<Handle>, text: &[u8]) -> c_int {
    let key = domain_key(domain);
    let level = PUSHED.try_with(|pushed| {
        let mut pushed = pushed.try_borrow_mut().ok()?;
        let level = pushed.iter().rfind(|range| range.0 == key).map_or(0, |outer| outer.2 + 1);
        pushed.push((key, raw::begin_range(name(domain, text), true), level));
        Some(level)
    });
    level.ok().flatten().unwrap_or(-1)
}

fn pop(domain: Option<Handle>) -> c_int {
    let key = domain_key(domain);
    let level = PUSHED.try_with(|pushed| {
        let mut pushed = pushed.try_borrow_mut().ok()?;
        let innermost = pushed.iter().rposition(|range| range.0 == key)?;
        let (_, id, level) = pushed.remove(innermost);
        raw::end_range(id);
        Some(level)
    });
    level.ok().flatten().unwrap_or(-1)
}

fn domain(text: &[u8]) -> Handle {
    Handle::of(&[CATEGORY, b":", text].concat())
}

/// Lists functions under their positions in a module's table.
macro_rules! table {
    ($($position:literal ($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {
        [$({
            extern "C" fn callback($($argument: $type),*) $(-> $result)? $body
            ($position, callback as *const c_void)
        }),*]
    };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(
    export: Option<unsafe extern "C" fn(u32) -> *const Callbacks>,
) -> c_int {
    let core = table! {
        1 (event: Event) { raw::mark(name(None, &message(event)), payload(event).as_bytes()) }
        2 (text: CText) { raw::mark(name(None, text.bytes()), b"") }
        3 (text: WideText) { raw::mark(name(None, text.text().as_bytes()), b"") }
        4 (event: Event) -> u64 { raw::begin_range(name(None, &message(event)), false) }
        5 (text: CText) -> u64 { raw::begin_range(name(None, text.bytes()), false) }
        6 (text: WideText) -> u64 { raw::begin_range(name(None, text.text().as_bytes()), false) }
        7 (id: u64) { raw::end_range(id) }
        8 (event: Event) -> c_int { push(None, &message(event)) }
        9 (text: CText) -> c_int { push(None, text.bytes()) }
        10 (text: WideText) -> c_int { push(None, text.text().as_bytes()) }
        11 () -> c_int { pop(None) }
    };
    let domains = table! {
        1 (domain: Handle, event: Event) { raw::mark(name(Some(domain), &message(event)), payload(event).as_bytes()) }
        2 (domain: Handle, event: Event) -> u64 { raw::begin_range(name(Some(domain), &message(event)), false) }
        3 (_domain: Handle, id: u64) { raw::end_range(id) }
        4 (domain: Handle, event: Event) -> c_int { push(Some(domain), &message(event)) }
        5 (domain: Handle) -> c_int { pop(Some(domain)) }
        10 (_domain: Handle, text: CText) -> Handle { Handle::of(text.bytes()) }
        11 (_domain: Handle, text: WideText) -> Handle { Handle::of(text.text().as_bytes()) }
        12 (text: CText) -> Handle { domain(text.bytes()) }
        13 (text: WideText) -> Handle { domain(text.text().as_bytes()) }
    };
    // SAFETY: NVTX passes its own function, which returns null or a table that outlives the call.
    let callbacks = export.and_then(|export| unsafe { export(CALLBACKS_EXPORT).as_ref() });
    let Some(module_table) =
        callbacks.and_then(|callbacks| callbacks.module_table).filter(|_| perfloom_stamp::is_recording())
    else {
        return 0;
    };
    for (module, functions) in [(CORE_MODULE, &core[..]), (DOMAINS_MODULE, &domains[..])] {
        let (mut table, mut last) = (std::ptr::null(), 0);
        // SAFETY: both pointers are to live locals.
        if unsafe { module_table(module, &mut table, &mut last) } == 0 || table.is_null() {
            continue;
        }
        for &(position, function) in functions.iter().filter(|(position, _)| *position < last as usize) {
            // SAFETY: the table has an entry at this position, null or the place of a function
            // with the signature that ours has.
            unsafe { (*table.add(position)).as_mut() }.into_iter().for_each(|place| *place = function);
        }
    }
    1
}
