//! Builds the agent's shared libraries, so that the program can carry them: `cargo install` installs no
//! library.
//!
//! A second cargo does that, in a workspace of its own below `OUT_DIR`, always optimised. It needs no
//! network, since the first has fetched the same dependencies.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Our crates that the libraries are made of, each with the variable by which cargo says where it is.
const CRATES: [(&str, &str); 4] = [
    ("perfloom-agent", "DEP_PERFLOOM_AGENT_ROOT"),
    ("perfloom-cpython", "DEP_PERFLOOM_CPYTHON_ROOT"),
    ("perfloom-launcher", "DEP_PERFLOOM_LAUNCHER_ROOT"),
    ("perfloom-recording-codec", "DEP_PERFLOOM_RECORDING_CODEC_ROOT"),
];

/// Each library's name, and the feature of the agent that it has.
const LIBRARIES: [(&str, &str); 3] =
    [("perfloom_stamp", "shared-library"), ("perfloom_agent", "preload"), ("perfloom_agent_mpi", "mpi")];

/// What Rust links, each with the file that an old glibc has it in. Those without one are not needed.
const SYSTEM_LIBRARIES: [(&str, Option<&str>); 7] = [
    ("c", Some("libc.so.6")),
    ("dl", Some("libdl.so.2")),
    ("pthread", Some("libpthread.so.0")),
    ("gcc_s", None),
    ("m", None),
    ("rt", None),
    ("util", None),
];

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("cargo did not set {name}"))
}

fn run(command: &mut Command) {
    let status = command.status().unwrap_or_else(|cause| panic!("cannot run {command:?}: {cause}"));
    assert!(status.success(), "cannot build the agent: {command:?} failed");
}

/// A file that stays as it is keeps its time, so that nothing is built again for it.
fn write(path: &Path, text: &str) {
    if fs::read_to_string(path).ok().as_deref() != Some(text) {
        fs::write(path, text).unwrap();
    }
}

fn write_workspace(workspace: &Path) {
    let mut patches = String::new();
    for (name, root) in CRATES.map(|(name, root)| (name, variable(root))) {
        println!("cargo::rerun-if-changed={root}/src\ncargo::rerun-if-changed={root}/Cargo.toml");
        patches += &format!("{name}.path = {root:?}\n");
    }
    let manifest = format!(
        r#"
        [workspace]

        [package]
        name = "libraries"
        edition = "2024"
        rust-version = "{rust}"

        [lib]
        path = "lib.rs"
        crate-type = ["cdylib"]

        [dependencies]
        perfloom-agent = "={version}"

        [patch.crates-io]
        {patches}
        [profile.release]
        codegen-units = 1
        lto = true
        panic = "abort"
        strip = "debuginfo"
        "#,
        rust = variable("CARGO_PKG_RUST_VERSION"),
        version = variable("CARGO_PKG_VERSION"),
    );
    write(&workspace.join("Cargo.toml"), &manifest);
    write(&workspace.join("lib.rs"), "use perfloom_agent as _;\n");
    // The versions that were at hand last time may be gone.
    let _ = fs::remove_file(workspace.join("Cargo.lock"));
}

/// Makes empty stand-ins for the system's libraries, and returns the arguments that link against them. No
/// symbol then asks for a version, which a glibc older than this machine's would lack.
fn link_against_any_glibc(directory: &Path, linker: &str) -> Vec<String> {
    fs::create_dir_all(directory).unwrap();
    let mut arguments =
        vec![format!("-Lnative={}", directory.display()), "-Clink-arg=-Wl,--no-as-needed".to_owned()];
    for (name, soname) in SYSTEM_LIBRARIES {
        let path = directory.join(format!("lib{name}.so"));
        let Some(soname) = soname else {
            // The linker takes a text file for a script.
            write(&path, "/* Nothing is needed from this library. */\n");
            continue;
        };
        let mut link = Command::new(linker);
        run(link
            .args(["-shared", "-nostdlib", "-x", "c", "/dev/null", &format!("-Wl,-soname,{soname}"), "-o"])
            .arg(&path));
        arguments.push(format!("-Clink-arg={}", path.display()));
    }
    // It has `atexit`.
    arguments.push("-Clink-arg=-l:libc_nonshared.a".to_owned());
    arguments
}

fn main() {
    let (out, target) = (PathBuf::from(variable("OUT_DIR")), variable("TARGET"));
    let workspace = out.join("workspace");
    fs::create_dir_all(&workspace).unwrap();
    write_workspace(&workspace);

    // The outer build's flags are not passed on: the agent must run on every host of a cluster. Threads are
    // cancelled, and sampled, through its frames, so they need unwind tables.
    let linker = std::env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".to_owned());
    let mut flags = vec!["-Cforce-unwind-tables".to_owned(), format!("-Clinker={linker}")];
    flags.extend(CRATES.map(|(name, root)| format!("--remap-path-prefix={}={name}", variable(root))));
    let link_arguments = match variable("CARGO_CFG_TARGET_ENV").as_str() {
        "gnu" => link_against_any_glibc(&out.join("system"), &linker),
        _ => Vec::new(),
    };

    for (name, feature) in LIBRARIES {
        let mut cargo = Command::new(variable("CARGO"));
        // It starts in this package's directory, where it finds the same configuration, such as vendored sources.
        cargo.args(["rustc", "--quiet", "--release", "--offline", "--target", &target]);
        cargo.arg("--manifest-path").arg(workspace.join("Cargo.toml"));
        cargo.args(["--features", &format!("perfloom-agent/{feature}"), "--"]).args(&link_arguments);
        // It is never unloaded, as its exit and thread hooks would outlive it.
        cargo.arg(format!("-Clink-arg=-Wl,-soname,lib{name}.so,-z,nodelete"));
        for directory in ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"] {
            cargo.env(directory, workspace.join("target"));
        }
        for (setting, _) in
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"CARGO_PROFILE_"))
        {
            cargo.env_remove(setting);
        }
        run(cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")).env_remove("RUSTC_WORKSPACE_WRAPPER"));
        let built = workspace.join("target").join(&target).join("release/liblibraries.so");
        fs::copy(built, out.join(format!("lib{name}.so"))).unwrap();
    }
}
