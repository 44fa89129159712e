//! The committed header is the one that the source generates.

mod support;

use std::fs;

use support::repository;

fn generate() -> String {
    let config = cbindgen::Config::from_file(repository().join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config);
    let mut header = Vec::new();
    builder.with_src(repository().join("src/c/mod.rs")).generate().unwrap().write(&mut header);
    String::from_utf8(header).unwrap()
}

#[test]
fn header_is_up_to_date() {
    let (path, generated) = (repository().join("include/sateen.h"), generate());
    if std::env::var_os("UPDATE_HEADER").is_some() {
        fs::write(&path, &generated).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == generated,
        "include/sateen.h is stale: run `UPDATE_HEADER=1 cargo test --test header`"
    );
}
