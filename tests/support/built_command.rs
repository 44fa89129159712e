//! Finds the `sateen` command. `cargo test` builds it; `cargo test --test NAME` does not.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use super::repository;

/// The `sateen` command of this build.
pub const SATEEN: &str = env!("BUILD_COMMAND");

/// [`SATEEN`], or where `TEST_SATEEN` says that it lies for tests that were built elsewhere.
/// Panics if the former is missing or stale.
pub fn sateen_command() -> &'static str {
    static COMMAND: OnceLock<String> = OnceLock::new();
    COMMAND.get_or_init(|| {
        std::env::var("TEST_SATEEN").unwrap_or_else(|_| {
            let remedy = "run `cargo build --bins --examples` with this test's profile";
            assert!(is_fresh(Path::new(SATEEN)), "{SATEEN} is missing or stale: {remedy}");
            SATEEN.to_owned()
        })
    })
}

fn is_fresh(command: &Path) -> bool {
    let Ok(built) = command.metadata().and_then(|file| file.modified()) else { return false };
    let is_newer = |path: PathBuf| last_change(&path) > Some(built);
    let has_changed = |folder| is_newer(repository().join(folder));
    // Either alone can be newer than a fresh command: other features rebuild the library, and some
    // of its sources are for tests only.
    let library_changed = is_newer(command.with_file_name("deps/libsateen.rlib"))
        && ["src", "transport/src", "device/src", "datatype/src"].into_iter().any(has_changed);
    !library_changed && !has_changed("cli/src")
}

/// When a file, or the newest Rust file below a folder, was written. A time in the future is ignored,
/// since no build could follow it.
fn last_change(path: &Path) -> Option<SystemTime> {
    let Ok(entries) = path.read_dir() else {
        return path.metadata().ok()?.modified().ok().filter(|time| time.elapsed().is_ok());
    };
    let paths = entries.flatten().map(|entry| entry.path());
    let sources = paths.filter(|path| path.extension().is_none_or(|extension| extension == "rs"));
    sources.filter_map(|path| last_change(&path)).max()
}
