//! Records the build's facts, for the tests and benchmarks that compile C or run the command.
//!
//! It sets no soname, with which programs could not load the uninstalled library; `make install` does.

use std::env;
use std::path::PathBuf;

fn main() {
    let setting = |name| env::var(name).unwrap_or_default();
    // OUT_DIR is PROFILE/build/PACKAGE/out. Cargo names a binary only to its own package.
    let out = PathBuf::from(setting("OUT_DIR"));
    let command = out.ancestors().nth(3).unwrap_or(&out).join("sateen");
    // Cargo also exports these to the programs that it runs, where SATEEN_* would pass for settings.
    for (name, value) in [
        ("BUILD_TARGET", setting("TARGET")),
        ("BUILD_COMMAND", command.display().to_string()),
        ("BUILD_C_COMPILER", env::var("CC").unwrap_or_else(|_| "cc".to_owned())),
    ] {
        println!("cargo::rustc-env={name}={value}");
    }
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=CC");
}
