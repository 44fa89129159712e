//! The committed header is the one that the source generates, and C and C++ can use all of it.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use testkit::{command, finish, needs_program, repository};

/// The C interface as one file, with its `calls!` written out as cbindgen expects them.
fn expanded_source() -> String {
    let read = |name| fs::read_to_string(repository().join(format!("capi/src/{name}.rs"))).unwrap();
    let root = read("lib");
    let modules = root.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'));
    let source: String = modules.map(read).collect();
    let mut in_calls = false;
    let expand = |line: &str| match (line, in_calls) {
        ("calls!(", _) | (");", true) => (in_calls = !in_calls, String::new()).1,
        _ if line.starts_with("//!") => String::new(),
        (_, true) if line.starts_with("    fn ") || line == "    ) {" => {
            let line = line.replace("    fn ", "#[unsafe(no_mangle)] pub unsafe extern \"C\" fn ");
            line.replace(") {", ") -> c_int {") + "\n"
        }
        _ => format!("{line}\n"),
    };
    source.lines().map(expand).collect()
}

fn generate() -> String {
    let config = cbindgen::Config::from_file(repository().join("cbindgen.toml")).unwrap();
    let version = [
        ("MAJOR", env!("CARGO_PKG_VERSION_MAJOR")),
        ("MINOR", env!("CARGO_PKG_VERSION_MINOR")),
        ("PATCH", env!("CARGO_PKG_VERSION_PATCH")),
    ]
    .map(|(part, number)| format!("\n#define SATEEN_VERSION_{part} {number}"));
    let builder = cbindgen::Builder::new().with_config(config).with_after_include(version.concat());
    let mut header = Vec::new();
    let scratch = testkit::Scratch::new();
    fs::write(scratch.join("lib.rs"), expanded_source()).unwrap();
    builder.with_src(scratch.join("lib.rs")).generate().unwrap().write(&mut header);
    String::from_utf8(header).unwrap()
}

#[test]
fn header_is_up_to_date() {
    let (path, generated) = (repository().join("include/sateen.h"), generate());
    if std::env::var_os("UPDATE_HEADER").is_some() {
        // Renamed into place, since the other tests may be reading it.
        let draft = path.with_extension("draft");
        fs::write(&draft, &generated).and_then(|()| fs::rename(&draft, &path)).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == generated,
        "include/sateen.h is stale: run `UPDATE_HEADER=1 cargo test --test header`"
    );
}

#[test]
fn header_is_strict_c99_and_cpp_and_keeps_its_oldest_declarations() {
    let c = testkit::c_compiler();
    let languages = [(&*c, "c", "-std=c99"), ("c++", "c++", "-std=c++11")];
    for (compiler, language, standard) in languages {
        if language == "c++" && !needs_program(compiler) {
            return;
        }
        let mut words = compiler.split_whitespace();
        let mut compile = command(words.next().unwrap());
        compile.args(words).current_dir(repository()).args(["-x", language, standard]);
        compile.args(["-fsyntax-only", "-pedantic", "-Wall", "-Wextra", "-Werror", "-Iinclude"]);
        finish(compile.arg("tests/c/core.c")).success();
    }
}

/// The `sateen_*` names that are followed by a parenthesis, outside `//` comments.
fn functions_in(source: &str) -> BTreeSet<String> {
    let code = source.lines().flat_map(|line| line.split("//").next());
    let before_parentheses = code.flat_map(|line| line.rsplit('(').skip(1));
    let names = before_parentheses
        .flat_map(|text| text.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next());
    names.filter(|name| name.starts_with("sateen_")).map(str::to_owned).collect()
}

fn functions_called_under(path: &Path) -> BTreeSet<String> {
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap();
        return entries.flat_map(|entry| functions_called_under(&entry.unwrap().path())).collect();
    }
    let calls = path.extension().is_some_and(|extension| extension == "c" || extension == "h");
    match calls && !path.ends_with("core.c") {
        true => functions_in(&fs::read_to_string(path).unwrap()),
        false => BTreeSet::new(),
    }
}

#[test]
fn a_c_test_calls_every_function() {
    let declared = functions_in(&generate());
    assert!(declared.contains("sateen_put") && declared.contains("sateen_last_error"));
    let called = functions_called_under(&repository().join("tests"));
    let untested: Vec<_> = declared.difference(&called).collect();
    assert!(untested.is_empty(), "no C test calls {untested:?}");
}
