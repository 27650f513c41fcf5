//! The files that `perfloom sdk` installs.

static STAMP_LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libperfloom_stamp.so"));

/// Each file's path below the prefix, and its bytes. None names the prefix, so the tree can move.
pub static FILES: &[(&str, &[u8])] = &[
    ("include/perfloom.h", include_bytes!("../files/perfloom.h")),
    ("include/SProf.hh", include_bytes!("../files/SProf.hh")),
    ("include/perfloom.f90", include_bytes!("../files/perfloom.f90")),
    ("lib/libperfloom_stamp.so", STAMP_LIBRARY),
    (
        "lib/pkgconfig/perfloom.pc",
        concat!(include_str!("../files/perfloom.pc"), "Version: ", env!("CARGO_PKG_VERSION"), "\n")
            .as_bytes(),
    ),
    ("lib/cmake/perfloom/perfloomConfig.cmake", include_bytes!("../files/perfloomConfig.cmake")),
    (
        "lib/cmake/perfloom/perfloomConfigVersion.cmake",
        concat!(
            "set(PACKAGE_VERSION ",
            env!("CARGO_PKG_VERSION"),
            ")\n",
            include_str!("../files/perfloomConfigVersion.cmake")
        )
        .as_bytes(),
    ),
];
