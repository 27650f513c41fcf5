//! Standing in for a form for large counts that the library lacks, with its plain form.
//!
//! A program calls such a form only because its weak reference to the name has found the agent's.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Mutex, PoisonError};

use super::arguments::{Arguments, Words};
use super::library::{Handle, HandleKind, Library};
use super::signature::{Binding, Parameter, Role, Signature};

type Arrays = Vec<Vec<c_int>>;

/// The arrays of non-blocking calls, by their request. MPI gives out a handle again only once its call is complete.
static IN_USE: Mutex<BTreeMap<Handle, Arrays>> = Mutex::new(BTreeMap::new());

/// What Open MPI and MPICH pass for `MPI_IN_PLACE`.
const IN_PLACE: [usize; 2] = [1, usize::MAX];

/// Between two groups, the root gives this or less for its own rank in both families.
const HIGHEST_ROOT_MARK: c_int = -3;

fn positions(mask: u16) -> impl Iterator<Item = usize> {
    (0..u16::BITS as usize).filter(move |position| mask >> position & 1 == 1)
}

/// Turns `words` into arguments of the plain form. The result holds the new arrays, and must outlast the call.
/// `None` if a count is too large for that, or there are arrays and no `library` to tell their length.
///
/// # Safety
/// `words` must be the arguments of a correct call of the form for large counts, to `library`.
#[cold]
pub unsafe fn narrow(signature: &Signature, library: Option<&Library>, words: &mut Words) -> Option<Arrays> {
    positions(signature.counts)
        .try_for_each(|position| c_int::try_from(words[position] as i64).ok().map(drop))?;
    if signature.arrays == 0 {
        return Some(Vec::new());
    }
    let (library, word) = (library?, words[signature.position(Parameter::Comm)?]);
    let comm = if library.has_wide(HandleKind::Comm) { word } else { word as u32 as usize };
    // SAFETY: the caller says that it is valid.
    let shape = unsafe { library.shape(comm) };
    let is_one_group = shape.remote_size == 0;
    let is_root =
        |root: c_int| if is_one_group { root == shape.rank as c_int } else { root <= HIGHEST_ROOT_MARK };
    if signature.position(Parameter::Root).is_some_and(|position| !is_root(words[position] as c_int)) {
        return Some(Vec::new());
    }
    let [sources, destinations] = match signature.role {
        // SAFETY: a correct call of this kind has a communicator with a topology.
        Role::Neighbours => unsafe { library.degrees(comm, shape.rank) },
        // Of the others only a reduce-scatter has a single array, and that is for its own group.
        _ if is_one_group || signature.arrays.count_ones() == 1 => [shape.size; 2],
        _ => [shape.remote_size; 2],
    };
    let used = signature.arrays | if IN_PLACE.contains(&words[0]) { 0 } else { signature.send_arrays };
    let narrowed = |position: usize| {
        let length = if signature.send_arrays >> position & 1 == 1 { destinations } else { sources };
        // SAFETY: the caller says that each array which MPI reads has this length.
        let wide = (0..length as usize).map(|at| unsafe { *(words[position] as *const i64).add(at) });
        let mut array = wide.map(|number| c_int::try_from(number).ok()).collect::<Option<Vec<_>>>()?;
        words[position] = array.as_mut_ptr().expose_provenance();
        Some(array)
    };
    positions(used).map(narrowed).collect()
}

/// Keeps the arrays of a call that has returned `result`, if MPI may still read them.
///
/// # Safety
/// `words` must be the arguments of that call, to `library`.
#[cold]
pub unsafe fn keep_while_in_use(
    arrays: Arrays,
    signature: &'static Signature,
    library: &'static Library,
    words: &Words,
    result: usize,
) {
    // SAFETY: the caller says so.
    let arguments = unsafe { Arguments::new(library, signature, Binding::C, words) };
    if arguments.has_succeeded(result)
        && !arrays.is_empty()
        && let Some(request) = arguments.handle_at(Parameter::NewRequest, HandleKind::Request, 0)
    {
        IN_USE.lock().unwrap_or_else(PoisonError::into_inner).insert(request, arrays);
    }
}
