//! Sums over threads whose last bits depend on the order of adding, and so must be made in one order.

use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use perfloom_input::CallPaths;
use perfloom_team::Portable;
use rayon::prelude::*;

/// Runs `make` on all threads in parallel, and `add` on the results in the order of the threads.
/// The first rank gets the sum. Until their turn comes, the others keep their results in `scratch`.
pub fn sum_in_order<V: Portable + Send, S: Portable>(
    paths: &CallPaths,
    scratch: &Path,
    make: impl Fn(usize) -> io::Result<V> + Sync,
    start: impl FnOnce() -> S,
    add: impl Fn(&mut S, usize, V),
) -> io::Result<Option<S>> {
    let for_each = |take: &mut dyn FnMut(usize, V) -> io::Result<()>| {
        paths.batches().try_for_each(|batch| {
            let values: Vec<V> = batch.clone().into_par_iter().map(&make).collect::<io::Result<_>>()?;
            batch.zip(values).try_for_each(|(thread, value)| take(thread, value))
        })
    };
    if paths.team.is_first() {
        return paths.team.in_turn(start, |sum| {
            for_each(&mut |thread, value| {
                add(sum, thread, value);
                Ok(())
            })
        });
    }
    let (mut waiting, mut lengths) = (BufWriter::new(tempfile::tempfile_in(scratch)?), Vec::new());
    for_each(&mut |_, value| {
        let bytes = value.to_bytes();
        lengths.push(bytes.len());
        waiting.write_all(&bytes)
    })?;
    let mut waiting = BufReader::new(waiting.into_inner()?);
    waiting.rewind()?;
    paths.team.in_turn(start, |sum| {
        paths.own.clone().zip(lengths).try_for_each(|(thread, length)| {
            let mut bytes = vec![0; length];
            waiting.read_exact(&mut bytes).map(|()| add(sum, thread, V::from_bytes(&bytes)))
        })
    })
}
