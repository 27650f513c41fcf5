//! Calling the C library's own function from one of ours that has taken its name.

use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::system::keeping_errno;

/// The function that one of ours hides.
pub struct Next {
    /// With a NUL at its end.
    name: &'static str,
    address: AtomicPtr<c_void>,
}

impl Next {
    pub const fn named(name: &'static str) -> Self {
        Self { name, address: AtomicPtr::new(std::ptr::null_mut()) }
    }

    /// The first call is not safe in a signal handler, so a probe makes it when it starts.
    pub fn address(&self) -> *mut c_void {
        let mut address = self.address.load(Ordering::Relaxed);
        if address.is_null() {
            // SAFETY: the name ends in NUL.
            address = keeping_errno(|| unsafe { libc::dlsym(libc::RTLD_NEXT, self.name.as_ptr().cast()) });
            self.address.store(address, Ordering::Relaxed);
        }
        address
    }
}

/// Declares the hidden functions of these names and types, and `find_all`. Every C library must have them.
macro_rules! real_functions {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        #[allow(non_upper_case_globals, reason = "each has the name of its function")]
        mod next {
            use $crate::interpose::Next;
            $(pub static $name: Next = Next::named(concat!(stringify!($name), "\0"));)*
        }

        $(
            /// # Safety
            /// The arguments must be as the C library's manual says.
            pub unsafe fn $name($($argument: $type),*) -> $result {
                type Function = unsafe extern "C" fn($($type),*) -> $result;
                // SAFETY: the C library has a function of this name and type, and the caller vouches for
                // the arguments.
                unsafe { std::mem::transmute::<*mut c_void, Function>(next::$name.address())($($argument),*) }
            }
        )*

        pub fn find_all() {
            $(next::$name.address();)*
        }
    };
}

pub(crate) use real_functions;
