//! Finds what `cargo build` makes for the tests, and `cargo test` does not.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The folder of this build's profile. Tests and benchmarks lie in its `deps/`.
pub(crate) fn profile_folder() -> PathBuf {
    std::env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned()
}

/// The `sateen` command.
pub fn sateen_command() -> &'static str {
    static COMMAND: OnceLock<PathBuf> = OnceLock::new();
    COMMAND.get_or_init(|| built("sateen")).to_str().unwrap()
}

/// `libsateen.so`.
pub fn c_library() -> PathBuf {
    built("libsateen.so")
}

pub fn example(name: &str) -> PathBuf {
    built(&format!("examples/{name}"))
}

/// A file of this build. Panics if it is missing or stale. `TEST_BUILT` names the folder of files that were built
/// on another machine.
pub fn built(name: &str) -> PathBuf {
    if let Some(folder) = std::env::var_os("TEST_BUILT") {
        return Path::new(&folder).join(name);
    }
    let file = profile_folder().join(name);
    let remedy = "`cargo build --workspace --lib --bins --examples`";
    assert!(
        is_fresh(&file) == Some(true),
        "{} is missing or stale: run {remedy} with this test's profile and features",
        file.display()
    );
    file
}

/// Whether a file is as new as the sources that Cargo lists beside it.
fn is_fresh(file: &Path) -> Option<bool> {
    let written = |path: &Path| path.metadata().ok()?.modified().ok();
    let (built, rule) = (written(file)?, std::fs::read_to_string(file.with_extension("d")).ok()?);
    // The rule is in Make's syntax, which escapes the spaces in a name.
    let sources = rule.split_once(": ")?.1.replace("\\ ", "\0");
    let mut times = sources.split_whitespace().map(|it| written(it.replace('\0', " ").as_ref()));
    // No build could follow a time in the future.
    Some(times.all(|time| time.is_some_and(|time| time <= built || time.elapsed().is_err())))
}
