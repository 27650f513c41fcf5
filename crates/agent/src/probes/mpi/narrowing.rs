//! Standing in for a form for large counts that the library lacks, with its plain form.
//!
//! A program calls such a form only because it looked for the name, and found the agent's.

use std::ffi::c_int;

use super::arguments::Words;
use super::library::{HandleKind, Library};
use super::signature::{Parameter, Signature};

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
pub unsafe fn narrow(
    signature: &Signature,
    library: Option<&Library>,
    words: &mut Words,
) -> Option<Vec<Vec<c_int>>> {
    positions(signature.counts)
        .try_for_each(|position| c_int::try_from(words[position] as i64).ok().map(drop))?;
    if signature.arrays == 0 {
        return Some(Vec::new());
    }
    let (library, word) = (library?, words[signature.position(Parameter::Comm)?]);
    // SAFETY: the caller says that it is valid.
    let shape = unsafe {
        library.shape(if library.has_wide(HandleKind::Comm) { word } else { word as u32 as usize })
    };
    let is_one_group = shape.remote_size == 0;
    let is_root =
        |root: c_int| if is_one_group { root == shape.rank as c_int } else { root <= HIGHEST_ROOT_MARK };
    if signature.position(Parameter::Root).is_some_and(|position| !is_root(words[position] as c_int)) {
        return Some(Vec::new());
    }
    // Only a reduce-scatter has a single array, and that is for its own group.
    let length =
        if is_one_group || signature.arrays.count_ones() == 1 { shape.size } else { shape.remote_size };
    let used = signature.arrays | if IN_PLACE.contains(&words[0]) { 0 } else { signature.send_arrays };
    let narrowed = |position: usize| {
        // SAFETY: the caller says that each array which MPI reads has this length.
        let wide = unsafe { std::slice::from_raw_parts(words[position] as *const i64, length as usize) };
        let mut array =
            wide.iter().map(|&number| c_int::try_from(number).ok()).collect::<Option<Vec<_>>>()?;
        words[position] = array.as_mut_ptr().expose_provenance();
        Some(array)
    };
    positions(used).map(narrowed).collect()
}
