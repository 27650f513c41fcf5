//! Native, JIT and interpreted frames in one stack.

use perfloom_call_paths::{Attribution, Entry, Frame, KnownNames, Module, Stacks, frames_of};
use perfloom_model::*;
use perfloom_symbols::{Link, Resolver, SymbolOptions};

/// The stack `main > Solver.step at line 12 > JIT code > MPI_Barrier`, and the same with JIT code that has no name.
/// The JIT compiler of each process puts its function at another address.
fn stacks_of(process: u64) -> Stacks {
    let mut stacks = Stacks::default();
    let program = stacks.module(&Module::binary("/nowhere/python3".to_owned(), Vec::new()));
    let function = stacks.module(&Module::interpreted("Solver.step", "/src/libmpi_tools.py", 10));
    let jit = stacks.module(&Module::jit("numba", process));
    let entry = stacks.frame(Frame::entry(Entry::MainThread));
    let main = stacks.frame(Frame::new(entry, program, 0x10));
    let step = stacks.frame(Frame::new(main, function, 12));
    let kernel = stacks.frame(Frame::new(step, jit, 0x7000 + process));
    stacks.frame(Frame::new(kernel, program, 0x20));
    stacks.frame(Frame::new(step, jit, 0x9000));
    stacks
}

fn known(module: &Module, addresses: &[u64]) -> Option<KnownNames> {
    let chain = |&address: &u64| match (module.path.as_str(), address) {
        ("numba", 0x9000) => Vec::new(),
        ("numba", _) => vec![Link::function("kernel", address)],
        (_, 0x10) => vec![Link::function("main", address)],
        _ => vec![Link::function("MPI_Barrier", address)],
    };
    Some(KnownNames { chains: addresses.iter().map(chain).collect(), ..KnownNames::default() })
}

#[test]
fn each_kind_of_frame_gets_its_scopes_and_processes_share_them() {
    let mut stacks = stacks_of(1);
    let other = stacks_of(2);
    stacks.absorb(&other.modules, &other.frames);
    let resolver = Resolver::new(&SymbolOptions::default(), &[]);
    let attribution =
        Attribution { resolver: &resolver, known: &known, rename: |_, _| None, keep_statements: false };
    let mut builder = Builder::default();
    attribution.run(&stacks, &mut builder);
    let profile = builder.finish().unwrap();

    let describe = |context: ContextId| {
        let Scope { code, activity, .. } = profile.scope_of(context);
        let title = profile.scope_title(profile.contexts.scope[context]);
        format!("{} {title} {} {}", frames_of(&profile, context).count(), code.name(), activity.name())
    };
    let expected = [
        "0 main thread native unknown",
        "1 main native compute",
        "2 Solver.step interpreted compute",
        "2 libmpi_tools.py:12 interpreted compute",
        "3 kernel jit compute",
        "4 MPI_Barrier native mpi-wait",
        "3 numba+0x9000 jit compute",
    ];
    assert_eq!(profile.contexts.ids().map(describe).collect::<Vec<_>>(), expected);
    let step = profile.scope_of(ContextId(2));
    assert_eq!((&profile.strings[step.file], step.line), ("/src/libmpi_tools.py", 10));
    assert_eq!(
        profile.frame.notes, [""; 0],
        "no binary must be looked for on behalf of JIT or interpreted code"
    );
}
