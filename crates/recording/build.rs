//! Tells perfloom-sdk's build script where this crate's source is.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=source={}/src", std::env::var("CARGO_MANIFEST_DIR").unwrap_or_default());
}
