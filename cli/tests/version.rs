//! `cargo test` builds a package's binary only if the package has an integration test. So this one
//! also gives the workspace's other tests a fresh command.

use std::process::Command;

#[test]
fn the_command_has_the_workspace_s_version() {
    let output = Command::new(env!("CARGO_BIN_EXE_sateen")).arg("--version").output().unwrap();
    let expected = concat!("sateen ", env!("CARGO_PKG_VERSION"), "\n");
    assert_eq!(String::from_utf8_lossy(&output.stdout), expected);
}
