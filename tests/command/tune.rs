//! `sateen tune`, its file, and what jobs make of the file.

use std::fs;
use std::path::PathBuf;

use sateen_transport::planner::Prices;
use sateen_transport::tuning::Tuning;
use testkit::{Scratch, needs_hosts, repository, sateen_command};

use super::*;

const QUICK: [&str; 5] = ["tune", "--quick", "--milliseconds", "1", "--json"];

fn sample() -> PathBuf {
    repository().join("tests/samples/tuning-v1.toml")
}

fn tune(settings: &[(&str, &str)], more: &[&str]) -> Outcome {
    sateen(settings, &[&QUICK, more].concat())
}

#[test]
fn the_version_1_sample_reads_however_it_is_saved() {
    let (tuning, text) = (Tuning::load(&sample()).unwrap(), fs::read_to_string(sample()).unwrap());
    let get = Prices { start: 4000.0, operation: 20000.0, packing: 62.5 };
    assert_eq!(tuning.providers["tcp"].get, get);
    assert_eq!(tuning.providers["verbs;ofi_rxm"].put.operation, 300.0);
    assert_eq!(tuning.devices["Example GPU 80GB"], [256, 4, 16]);
    assert_eq!(tuning.to_string(), text);

    let scratch = Scratch::new();
    let variants = [
        format!("\u{feff}{text}"),
        text.replace('\n', "\r\n"),
        text.replace(" = ", "\t=").replace("20000", "2e4").replace("4000", "4_000"),
        text.trim_end().into(),
    ];
    for variant in variants {
        fs::write(scratch.join("file"), &variant).unwrap();
        assert_eq!(Tuning::load(&scratch.join("file")).unwrap(), tuning, "{variant}");
    }
    for absent in ["efa", "psm3", "tomorrow"] {
        fs::write(scratch.join("file"), text.replace("tcp", absent)).unwrap();
        assert_eq!(Tuning::load(&scratch.join("file")).unwrap().providers[absent].get, get);
    }
}

#[test]
fn a_damaged_or_newer_file_is_refused_by_line_and_left_alone() {
    let (scratch, text) = (Scratch::new(), fs::read_to_string(sample()).unwrap());
    let with = |old, new| text.replacen(old, new, 1).into_bytes();
    let cases = [
        (with("version = 1", "version = 2\n<new syntax>"), "version 2 at line 2"),
        (with("version = 1", ""), "line 1: version is missing"),
        (with("version = 1", "version = 0"), "line 2: expected a whole number"),
        (with("16000", "-16000"), "line 5: expected a number of nanoseconds"),
        (with("62.5", "nan"), "line 6: expected a number of nanoseconds"),
        (with("62.5", "62,5"), "damaged at line 6"),
        (with("start_ns", "strat_ns"), "line 5: \"strat_ns\" is not one of start_ns"),
        (with("\"verbs;ofi_rxm\"", "tcp"), "line 8: duplicate key"),
        (
            with("r.tcp", "r.tpc"),
            "line 4: no provider is called \"tpc\", but one is called \"tcp\"",
        ),
        (with("r.tcp", "r.TCP"), "one is called \"tcp\""),
        (with("r.tcp", "r.net"), "one is called \"tcp\""),
        (with(";ofi_rxm", ""), "line 8: no provider is called \"verbs\""),
        (with(";ofi_rxm", ":rxm"), "one is called \"verbs;ofi_rxm\""),
        (with("verbs;", "verb;"), "one is called \"verbs;ofi_rxm\""),
        (with("work_per_item = 4", ""), "line 12: work_per_item is missing"),
        (with("= 256", "= 2.5"), "line 13: expected a whole number"),
        (text[..text.find("2.5").unwrap()].into(), "damaged at line 6"),
        (b"version = 1\n\xff\xfe".into(), "line 2: it is not UTF-8"),
    ];
    let file = scratch.join("file");
    for (bytes, message) in &cases {
        fs::write(&file, bytes).unwrap();
        for error in [Tuning::load(&file).err(), Tuning::update(&file, |_| ()).err()] {
            let error = error.unwrap().to_string();
            assert!(error.contains(message) && error.contains("`sateen tune"), "{error}");
        }
        assert_eq!(&fs::read(&file).unwrap(), bytes);
    }
    let named = [NO_FABRIC, ("SATEEN_TUNING", file.to_str().unwrap())];
    for arguments in [&["info"][..], &["explain", "contiguous(1)"], &QUICK] {
        sateen(&named, arguments).failure("is damaged at line 2");
    }
    fs::write(&file, with("= 256", "= 100")).unwrap();
    sateen(&named, &["info"]).failure("80GB\"]: the group size is 100; use one of [32, ");
    sateen(&[NO_FABRIC, ("SATEEN_TUNING", "/nonexistent")], &["info"]).failure("cannot be read");
    tune(&[NO_FABRIC], &["--output", "/nonexistent/file"]).failure("cannot write in /nonexistent");
    tune(&[NO_FABRIC], &["--output", scratch.to_str().unwrap()]).failure("is not a file");
}

#[test]
fn tuning_one_provider_keeps_the_rest_and_a_check_then_uses_it() {
    let scratch = Scratch::new();
    let (file, link) = (scratch.join("file"), scratch.join("link"));
    fs::write(&file, fs::read(sample()).unwrap()).unwrap();
    std::os::unix::fs::symlink(&file, &link).unwrap();
    let settings = [TCP, ("SATEEN_TUNING", link.to_str().unwrap())];
    let mut expected = Tuning::load(&sample()).unwrap();
    let mut model = expected.providers["tcp"];
    model.put.start = 1e6;
    Tuning::update(&link, |tuning| _ = tuning.providers.insert("tcp".into(), model)).unwrap();
    expected.providers.insert("tcp".into(), model);
    assert_eq!(Tuning::load(&file).unwrap(), expected);
    assert!(link.is_symlink() && fs::read_dir(&*scratch).unwrap().count() == 2);

    let checked = parsed(&tune(&settings, &["--check"]).success());
    assert_eq!((&checked["constants"], &checked["file"]), (&json!("tuned"), &Value::Null));
    assert_eq!(Tuning::load(&file).unwrap(), expected);
    let native =
        |operation| rows(&checked["results"], &[("operation", operation), ("planned", "native")]);
    assert!(native("put").is_empty() && !native("get").is_empty(), "{checked}");

    let has_saved = saved_if_supported(tune(&settings, &[]), &link);
    let found = Tuning::load(&file).unwrap();
    expected.providers.insert("tcp".into(), found.providers["tcp"]);
    assert!(found == expected && has_saved == (found.providers["tcp"] != model), "{found}");
}

/// Whether it saved constants. That depends on the machine's noise, but it must say which it did.
#[track_caller]
fn saved_if_supported(outcome: Outcome, file: &std::path::Path) -> bool {
    let report = parsed(&outcome);
    match report["unsupported"].as_str() {
        Some(why) => {
            outcome.failure(&format!("saved no constants for tcp: {why}"));
            assert_eq!(report["file"], Value::Null);
        }
        None => assert_eq!(parsed(&outcome.success())["file"], file.to_str().unwrap()),
    }
    report["unsupported"].is_null()
}

#[test]
fn tune_runs_under_a_launcher_across_hosts_and_makes_its_file() {
    if !needs_hosts() {
        return;
    }
    let scratch = Scratch::new();
    let file = scratch.join("new");
    let launch = job(2).hosts(2).with(&[TCP]).env("SATEEN_TUNING", &file);
    if saved_if_supported(launch.program(sateen_command(), &QUICK), &file) {
        assert_eq!(Vec::from_iter(Tuning::load(&file).unwrap().providers.keys()), ["tcp"]);
    } else {
        assert!(!file.exists());
    }
}

#[test]
fn ranks_with_different_files_take_different_paths_to_the_same_result() {
    // Rank 0 reads the sample, in which puts of 8 KiB go native; rank 1 reads no file.
    let script = r#"[ "$PMI_RANK" = 0 ] || unset SATEEN_TUNING; exec "$@""#;
    let job = job(2).over_tcp().env("SATEEN_TUNING", sample());
    job.shell(script).run_in_job(|job| {
        let (window, layout) = (Window::allocate(job, 8192).unwrap(), Layout::contiguous(U8, 8192));
        window.put(&[1 + job.rank() as u8; 8192], 1 - job.rank(), 0, &layout.unwrap()).unwrap();
        window.flush(1 - job.rank()).unwrap();
        job.barrier().unwrap();
        assert_eq!(job.counters().operations([Path::Native, Path::Packed][job.rank()]), 1);
        let mut found = [0_u8; 8192];
        window.local().read(0, &mut found).unwrap();
        assert_eq!(found, [2 - job.rank() as u8; 8192]);
    });
}
