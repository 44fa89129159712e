//! Records the build's facts, for `sateen info`.

use std::env;
use std::process::Command;

fn main() {
    let setting = |name| env::var(name).unwrap_or_default();
    let version = Command::new(setting("RUSTC")).arg("--version").output();
    let version = version.map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned());
    // Cargo also exports these to the programs that it runs, where SATEEN_* would pass for settings.
    for (name, value) in [
        ("BUILD_TARGET", setting("TARGET")),
        ("BUILD_PROFILE", setting("PROFILE")),
        ("BUILD_RUSTC", version.unwrap_or_default()),
    ] {
        println!("cargo::rustc-env={name}={value}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
