//! Compiles this crate a second time, as the shared library, so that the program can carry it.
//! `cargo install` installs no libraries, and a build script cannot call cargo.

use std::env::var;
use std::process::Command;

fn compile(name: &str, source: &str, arguments: &[&str]) {
    let out = var("OUT_DIR").unwrap();
    println!("cargo::rerun-if-changed={source}");
    let mut rustc = Command::new(var("RUSTC").unwrap());
    rustc.args([
        "--edition=2024",
        "--cap-lints=allow",
        "-Copt-level=3",
        "-Ccodegen-units=1",
        "-Cpanic=abort",
    ]);
    rustc.args(["--crate-name", name, "--target", &var("TARGET").unwrap(), "--out-dir", &out, "-L", &out]);
    rustc.arg(format!("--remap-path-prefix={source}={name}")).arg(format!("{source}/lib.rs")).args(arguments);
    rustc.args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    assert!(rustc.status().unwrap().success(), "cannot compile {name} for the stamp library");
}

fn main() {
    println!("cargo::rustc-check-cfg=cfg(shared_library)");
    let source = |variable: &str| var(variable).unwrap();
    let (rlib, recording) = ("--crate-type=rlib", "--extern=perfloom_recording");
    compile("perfloom_recording", &source("DEP_PERFLOOM_RECORDING_SOURCE"), &[rlib]);
    compile("perfloom_stamp", &source("DEP_PERFLOOM_STAMP_SOURCE"), &[rlib, recording]);
    let library = [
        "--crate-type=cdylib",
        "--cfg=shared_library",
        "--extern=perfloom_stamp",
        "-Clto",
        "-Cstrip=debuginfo",
        // It is never unloaded, as its exit and thread hooks would outlive it.
        "-Clink-arg=-Wl,-soname,libperfloom_stamp.so,-z,nodelete",
    ];
    compile("perfloom_sdk", &(source("CARGO_MANIFEST_DIR") + "/src"), &library);
}
