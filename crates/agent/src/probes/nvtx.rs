//! The agent as an NVTX injection, which a program loads when `NVTX_INJECTION64_PATH` names it.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ffi::{c_int, c_uint, c_void};

use super::c_text::{CText, joined};
use crate::details::{Argument, Details, Value};
use crate::events;
use crate::intern::Interned;
use crate::name::Name;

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
    registered: Option<Interned>,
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
            3 => message.registered.map(Interned::bytes).unwrap_or_default().into(),
            _ => Cow::default(),
        }
    }
}

fn payload(event: Event) -> Option<Value<'static>> {
    let &Attributes { payload_type, payload: [bits], .. } = event?;
    let [a, b, c, d, ..] = bits.to_ne_bytes();
    Some(match payload_type {
        1 => Value::Unsigned(bits),
        2 => Value::Signed(bits as i64),
        3 => Value::Float(f64::from_bits(bits)),
        4 => Value::Unsigned(u32::from_ne_bytes([a, b, c, d]).into()),
        5 => Value::Signed(i32::from_ne_bytes([a, b, c, d]).into()),
        // By way of its shortest text, so that 0.1 does not become 0.10000000149.
        6 => Value::Float(f32::from_ne_bytes([a, b, c, d]).to_string().parse().ok()?),
        _ => return None,
    })
}

/// A domain's handle holds the category of its spans. Null is the default domain.
type Domain = Option<Interned>;

/// Calls `write` with the name and the details of one annotation.
fn annotate<T>(domain: Domain, text: &[u8], event: Event, write: impl FnOnce(Name, &Details) -> T) -> T {
    let name = Name::copied(text).in_category(domain.map_or(CATEGORY, Interned::bytes));
    let argument = payload(event).map(|value| Argument { key: "payload", value });
    write(name, &Details { arguments: argument.as_slice(), ..Details::NONE })
}

fn mark(domain: Domain, text: &[u8], event: Event) {
    annotate(domain, text, event, events::mark);
}

fn start(domain: Domain, text: &[u8], event: Event) -> u64 {
    annotate(domain, text, event, |name, details| events::begin_range(name, false, details))
}

struct PushedRange {
    domain: Domain,
    id: u64,
    /// In its domain, from 0.
    level: c_int,
}

thread_local! {
    /// Every domain has a stack of its own, so these cannot go on the thread's stack of spans.
    static PUSHED: RefCell<Vec<PushedRange>> = const { RefCell::new(Vec::new()) };
}

/// Returns the level of the range, or -1.
fn push(domain: Domain, text: &[u8], event: Event) -> c_int {
    let level = PUSHED.try_with(|pushed| {
        let mut pushed = pushed.try_borrow_mut().ok()?;
        let level = pushed.iter().rfind(|range| range.domain == domain).map_or(0, |outer| outer.level + 1);
        let id = annotate(domain, text, event, |name, details| events::begin_range(name, true, details));
        pushed.push(PushedRange { domain, id, level });
        Some(level)
    });
    level.ok().flatten().unwrap_or(-1)
}

/// Returns the level of the range, or -1.
fn pop(domain: Domain) -> c_int {
    let level = PUSHED.try_with(|pushed| {
        let mut pushed = pushed.try_borrow_mut().ok()?;
        let innermost = pushed.iter().rposition(|range| range.domain == domain)?;
        let range = pushed.remove(innermost);
        events::end_range(range.id);
        Some(range.level)
    });
    level.ok().flatten().unwrap_or(-1)
}

fn domain_named(text: &[u8]) -> Domain {
    Interned::of(&joined(&[CATEGORY, b":", text]))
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
        1 (event: Event) { mark(None, &message(event), event) }
        2 (text: CText) { mark(None, text.bytes(), None) }
        3 (text: WideText) { mark(None, text.text().as_bytes(), None) }
        4 (event: Event) -> u64 { start(None, &message(event), event) }
        5 (text: CText) -> u64 { start(None, text.bytes(), None) }
        6 (text: WideText) -> u64 { start(None, text.text().as_bytes(), None) }
        7 (id: u64) { events::end_range(id) }
        8 (event: Event) -> c_int { push(None, &message(event), event) }
        9 (text: CText) -> c_int { push(None, text.bytes(), None) }
        10 (text: WideText) -> c_int { push(None, text.text().as_bytes(), None) }
        11 () -> c_int { pop(None) }
    };
    let domains = table! {
        1 (domain: Domain, event: Event) { mark(domain, &message(event), event) }
        2 (domain: Domain, event: Event) -> u64 { start(domain, &message(event), event) }
        3 (_domain: Domain, id: u64) { events::end_range(id) }
        4 (domain: Domain, event: Event) -> c_int { push(domain, &message(event), event) }
        5 (domain: Domain) -> c_int { pop(domain) }
        10 (_domain: Domain, text: CText) -> Option<Interned> { Interned::of(text.bytes()) }
        11 (_domain: Domain, text: WideText) -> Option<Interned> { Interned::of(text.text().as_bytes()) }
        12 (text: CText) -> Domain { domain_named(text.bytes()) }
        13 (text: WideText) -> Domain { domain_named(text.text().as_bytes()) }
    };
    // SAFETY: NVTX passes its own function, which returns null or a table that outlives the call.
    let callbacks = export.and_then(|export| unsafe { export(CALLBACKS_EXPORT).as_ref() });
    let Some(module_table) =
        callbacks.and_then(|callbacks| callbacks.module_table).filter(|_| events::is_recording())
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
