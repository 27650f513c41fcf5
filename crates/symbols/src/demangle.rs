//! Link names as their authors wrote them.

use cpp_demangle::DemangleOptions;

/// Substitutions let a short C++ name stand for one of any length.
pub const LONGEST_NAME: usize = 1 << 16;

struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0 += text;
        if self.0.len() > LONGEST_NAME { Err(std::fmt::Error) } else { Ok(()) }
    }
}

/// A name that is not mangled, or not in a way that is known here, stays as it is.
pub fn demangle(name: &str) -> String {
    rust(name)
        .or_else(|| cpp(name, DemangleOptions::new()))
        .or_else(|| fortran(name))
        .unwrap_or_else(|| name.to_owned())
}

/// As a C++ function is spelt before the name of something inside it.
pub fn demangle_as_scope(name: &str) -> String {
    cpp(name, DemangleOptions::new().no_return_type()).unwrap_or_else(|| name.to_owned())
}

/// Rust's older scheme is also valid C++, and ends in a hash.
fn rust(name: &str) -> Option<String> {
    let demangled = rustc_demangle::try_demangle(name).ok().filter(|_| name.starts_with('_'))?;
    (name.starts_with("_R") || name.contains("17h")).then(|| format!("{demangled:#}"))
}

fn cpp(name: &str, options: DemangleOptions) -> Option<String> {
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name))?.ok()?;
    let mut text = Bounded(String::new());
    symbol.structured_demangle(&mut text, &options.hide_expression_literal_types()).ok()?;
    Some(text.0)
}

/// A procedure after the module and the procedures that it lies in. The compilers write all names in lower case,
/// which leaves upper case for the marks between them.
fn fortran(name: &str) -> Option<String> {
    let is_name = |part: &&str| {
        part.starts_with(|it: char| it.is_ascii_lowercase())
            && !part.contains(|it: char| it.is_ascii_uppercase())
    };
    let gnu = || {
        let (module, procedure) = name.strip_prefix("__")?.split_once("_MOD_")?;
        // gfortran's own procedures for a type start with underscores.
        (is_name(&module) && is_name(&procedure.trim_start_matches('_')))
            .then(|| format!("{module}::{procedure}"))
    };
    // What follows a dot names a part that the compiler has split off, such as a parallel region.
    let joined = |parts: Vec<&str>, tail: &str| parts.iter().all(is_name).then(|| parts.join("::") + tail);
    let intel = || {
        let end = name.find("_.").or_else(|| Some(name.strip_suffix('_')?.len()))?;
        let parts =
            name[..end].split("_IP_").flat_map(|it| it.split("_MP_")).flat_map(|it| it.splitn(2, "_mp_"));
        joined(Some(Vec::from_iter(parts)).filter(|parts| parts.len() > 1)?, &name[end + 1..])
    };
    // `M` marks a module, `S` a submodule, `F` a host and `P` the procedure. The main program has no name.
    let flang = || {
        let (path, tail) = name.split_at(name.find('.').unwrap_or(name.len()));
        let (scopes, procedure) = path.strip_prefix("_Q")?.split_once('P')?;
        let mut parts = scopes.split(['M', 'S', 'F']);
        parts.next().filter(|before| before.is_empty())?;
        joined(parts.filter(|part| !part.is_empty()).chain([procedure]).collect(), tail)
    };
    gnu().or_else(flang).or_else(intel)
}

#[test]
fn each_language_reads_as_its_source() {
    for (link_name, source) in [
        ("_ZNK3geo3VecIfLi2EEmlERKS1_", "geo::Vec<float, 2>::operator*(geo::Vec<float, 2> const&) const"),
        ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
        ("_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"),
        ("__heat_MOD_step", "heat::step"),
        ("heat_mp_step_", "heat::step"),
        ("_QMheatPstep", "heat::step"),
        ("__heat_MOD_step._omp_fn.0", "heat::step._omp_fn.0"),
        ("heat_MP_step_", "heat::step"),
        ("main_IP_inner_", "main::inner"),
        ("heat_mp_step_.DIR.OMP.PARALLEL.LOOP.2.split78", "heat::step.DIR.OMP.PARALLEL.LOOP.2.split78"),
        ("_QMheatSplatesSthinFstepPinner", "heat::plates::thin::step::inner"),
        ("_QFstepPinner", "step::inner"),
        ("_QFPinner", "inner"),
        ("_QMheatPstep..omp_par", "heat::step..omp_par"),
        ("_QMheatEcount", "_QMheatEcount"),
        ("_QQmain", "_QQmain"),
        ("TCP_IP_send_", "TCP_IP_send_"),
        ("dgemm_", "dgemm_"),
        ("_Znonsense", "_Znonsense"),
        ("f", "f"),
    ] {
        assert_eq!(demangle(link_name), source);
    }
}
