//! Makes a symbol for each way of calling each function of the table.
//!
//! A symbol is a few instructions with a frame of their own, so that a stack names the MPI call. They leave the
//! argument registers as they are, and call `perfloom_mpi_intercept` with two more arguments: the symbol's number,
//! and where the return address lies. The caller's other arguments follow that.

use super::signature::Binding;

#[cfg(target_arch = "x86_64")]
pub const REGISTER_ARGUMENTS: usize = 6;
#[cfg(target_arch = "aarch64")]
pub const REGISTER_ARGUMENTS: usize = 8;

/// One way of calling one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(pub usize);

impl Symbol {
    pub const fn of(function: usize, binding: Binding) -> Self {
        Self(function * Binding::ALL.len() + binding as usize)
    }

    /// Its position in the table.
    #[inline]
    pub fn function(self) -> usize {
        self.0 / Binding::ALL.len()
    }

    #[inline]
    pub fn binding(self) -> Binding {
        Binding::ALL[self.0 % Binding::ALL.len()]
    }
}

macro_rules! symbol {
    ($function:ident, $binding:ident, $name:expr) => {
        const _: () = {
            // SAFETY: the instructions keep the C calling convention, and pass every argument on.
            #[unsafe(naked)]
            #[unsafe(export_name = $name)]
            extern "C" fn symbol() {
                #[cfg(target_arch = "x86_64")]
                std::arch::naked_asm!(
                    ".cfi_startproc",
                    "mov r11, rsp",
                    "sub rsp, 24",
                    ".cfi_adjust_cfa_offset 24",
                    "mov qword ptr [rsp], {number}",
                    "mov [rsp + 8], r11",
                    "call perfloom_mpi_intercept",
                    "add rsp, 24",
                    ".cfi_adjust_cfa_offset -24",
                    "ret",
                    ".cfi_endproc",
                    number = const Symbol::of(Function::$function as usize, Binding::$binding).0,
                );
                #[cfg(target_arch = "aarch64")]
                std::arch::naked_asm!(
                    ".cfi_startproc",
                    "sub sp, sp, #32",
                    ".cfi_def_cfa_offset 32",
                    "stp x29, x30, [sp, #16]",
                    ".cfi_offset x29, -16",
                    ".cfi_offset x30, -8",
                    "mov x9, #{number}",
                    "add x10, sp, #24",
                    "stp x9, x10, [sp]",
                    "bl perfloom_mpi_intercept",
                    "ldp x29, x30, [sp, #16]",
                    "add sp, sp, #32",
                    ".cfi_def_cfa_offset 0",
                    "ret",
                    ".cfi_endproc",
                    number = const Symbol::of(Function::$function as usize, Binding::$binding).0,
                );
            }
        };
    };
}

macro_rules! parameter {
    (_) => {
        Parameter::Other
    };
    ($name:ident) => {
        Parameter::$name
    };
}

macro_rules! mpi_functions {
    ($($name:ident $lower:ident $($large:literal)?: $role:ident($($parameter:tt)*);)*) => {
        use $crate::probes::mpi::signature::{Binding, Parameter, Role, Signature};
        use $crate::probes::mpi::symbols::{Symbol, parameter, symbol};

        #[allow(non_camel_case_types, reason = "each has the name of its function")]
        enum Function {
            $($name),*
        }

        /// They are in the order of [`Symbol::function`].
        pub static SIGNATURES: [Signature; [$(Function::$name),*].len()] =
            [$(Signature::new(concat!("MPI_", stringify!($name)), Role::$role, &[$(parameter!($parameter)),*])),*];

        $(
            symbol!($name, C, concat!("MPI_", stringify!($name)));
            $(symbol!($name, LargeCounts, concat!("MPI_", stringify!($name), $large));)?
            symbol!($name, Fortran, concat!("mpi_", stringify!($lower), "_"));
            symbol!($name, Fortran08, concat!("mpi_", stringify!($lower), "_f08_"));
            symbol!($name, Fortran08Descriptors, concat!("mpi_", stringify!($lower), "_f08ts_"));
        )*
    };
}

pub(super) use {mpi_functions, parameter, symbol};
