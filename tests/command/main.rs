//! `sateen run`, `info`, `check`, `explain`, `bench` and `tune`.

mod check;
mod devices;
mod run;
mod tune;

use sateen::datatype::SimdLevel;
use sateen::{Job, Layout, Op, Path, Primitive::*, Window};
use sateen_transport::settings::SETTINGS;
use serde_json::{Value, json};
use testkit::{Outcome, command, finish, job};

const TCP: (&str, &str) = ("SATEEN_PROVIDER", "tcp");
/// Also the quickest way to start, for tests that need no provider.
const NO_FABRIC: (&str, &str) = ("SATEEN_LIBFABRIC", "/nonexistent/libfabric.so.1");

fn sateen(settings: &[(&str, &str)], arguments: &[&str]) -> Outcome {
    let mut sateen = command(testkit::sateen_command());
    finish(sateen.envs(settings.iter().copied()).args(arguments))
}

fn parsed(outcome: &Outcome) -> Value {
    serde_json::from_str(&outcome.stdout).unwrap_or_else(|cause| panic!("{cause}\n{outcome}"))
}

/// The rows of a JSON array that have all these fields.
fn rows<'a>(array: &'a Value, fields: &[(&str, &str)]) -> Vec<&'a Value> {
    let matches = |row: &&Value| fields.iter().all(|&(name, value)| row[name] == value);
    array.as_array().unwrap().iter().filter(matches).collect()
}

/// Panics unless the output has these lines in a row, whatever the room between their words.
#[track_caller]
fn assert_shows(outcome: &Outcome, lines: &[&str]) {
    let squeeze = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let shown: Vec<_> = outcome.stdout.lines().map(squeeze).collect();
    assert!(shown.windows(lines.len()).any(|shown| shown == lines), "no {lines:#?} in {outcome}");
}

fn explain(layout: &str, primitive: &str) -> Outcome {
    sateen(&[NO_FABRIC], &["explain", layout, "--type", primitive]).success()
}

#[test]
fn info_shows_the_build_the_providers_the_cpu_and_every_setting() {
    let settings = [TCP, ("SATEEN_CHUNK_BYTES", "16K"), ("SATEEN_SIMD", "portable")];
    let info = parsed(&sateen(&settings, &["info", "--json"]).success());
    assert_eq!(info["version"], env!("CARGO_PKG_VERSION"));
    let target = info["build"]["target"].as_str().unwrap();
    assert!(target.starts_with(std::env::consts::ARCH) && target.contains("-linux-"), "{target}");
    let levels: Vec<_> = SimdLevel::available().iter().map(SimdLevel::to_string).collect();
    let profile = sateen::datatype::CpuProfile::current().to_string();
    assert_eq!(
        info["cpu"],
        json!({ "level": "portable", "available": levels, "profile": profile })
    );
    let tcp = rows(&info["providers"], &[("name", "tcp")])[0];
    assert!(tcp["chosen"] == true && tcp["remote_segments"].as_u64() >= Some(1), "{tcp}");
    let chunk = rows(&info["settings"], &[("name", "SATEEN_CHUNK_BYTES")])[0];
    assert!(chunk["value"] == "16K" && chunk["default"] != "16K", "{chunk}");
    assert_eq!(info["problems"], json!([]));

    let text = sateen(&settings, &["info"]).success();
    assert_shows(&text, &["Traffic through the fabric uses tcp."]);
    for setting in SETTINGS {
        assert_eq!(rows(&info["settings"], &[("name", setting.name)]).len(), 1);
        assert!(text.stdout.contains(setting.name), "{text}");
    }
}

#[test]
fn info_says_why_there_is_no_provider() {
    let text = sateen(&[NO_FABRIC], &["info"]).success();
    assert!(text.stdout.contains("cannot load libfabric"), "{text}");
    assert!(text.stdout.contains("CPU level") && text.stdout.contains("SATEEN_STATS"), "{text}");

    let unknown = sateen(&[("SATEEN_PROVIDER", "pigeon")], &["info", "--json"]);
    let info = parsed(&unknown.failure("there is no provider \"pigeon\""));
    assert_eq!(rows(&info["providers"], &[("name", "tcp")])[0]["chosen"], false);
}

#[test]
fn info_names_every_bad_setting_and_still_reports() {
    let bad = [
        ("SATEEN_PROVDER", "tcp"),
        ("SATEEN_PATH", "fast"),
        ("SATEEN_SIMD", "avx3"),
        ("SATEEN_TOPOLOGY", "north"),
    ];
    let outcome = sateen(&[&bad[..], &[NO_FABRIC]].concat(), &["info", "--json"])
        .failure("did you mean SATEEN_PROVIDER");
    let info = parsed(&outcome);
    assert_eq!(info["problems"].as_array().unwrap().len(), bad.len(), "{outcome}");
    assert!(bad.iter().all(|(name, _)| info["problems"].to_string().contains(name)), "{outcome}");
    // The good setting beside them still counts.
    assert!(info["libfabric"]["error"].as_str().unwrap().contains(NO_FABRIC.1), "{outcome}");
}

#[test]
fn explain_reads_every_constructor_as_people_write_it() {
    use sateen::Order::{C, Fortran};
    let cases = [
        ("contiguous(1_000)", Layout::contiguous(I32, 1000)),
        ("vector(3, 2, -2)", Layout::vector(I32, 3, 2, -2)),
        ("  VECTOR ( 3,2 , -2 ) ", Layout::vector(I32, 3, 2, -2)),
        ("vector_bytes(3, 1, 3e8)", Layout::vector_bytes(I32, 3, 1, 300_000_000)),
        ("hvector(3, 1, 5)", Layout::vector_bytes(I32, 3, 1, 5)),
        ("indexed(0,2,0; -900,1,2^62)", Layout::indexed(I32, &[0, 2, 0], &[-900, 1, 1 << 62])),
        ("indexed([1, 2], [8, 0])", Layout::indexed(I32, &[1, 2], &[8, 0])),
        ("indexed(;)", Layout::indexed(I32, &[], &[])),
        ("indexed_bytes(1, 2; 9, 0)", Layout::indexed_bytes(I32, &[1, 2], &[9, 0])),
        ("indexed_block(1; 4,0,2)", Layout::indexed_block(I32, 1, &[4, 0, 2])),
        ("Indexed-Block(2, [4, 0, 9,])", Layout::indexed_block(I32, 2, &[4, 0, 9])),
        ("indexed_block_bytes(1; 7, -3)", Layout::indexed_block_bytes(I32, 1, &[7, -3])),
        ("strided(1; 2, 3; 3, 1)", Layout::strided(I32, 1, &[2, 3], &[3, 1])),
        ("strided_bytes(2; 2, 3; 9, 40)", Layout::strided_bytes(I32, 2, &[2, 3], &[9, 40])),
        ("subarray(4,5; 2,3; 1,2)", Layout::subarray(I32, &[4, 5], &[2, 3], &[1, 2], C)),
        ("subarray(4,5; 2,3; 1,2; F)", Layout::subarray(I32, &[4, 5], &[2, 3], &[1, 2], Fortran)),
    ];
    for (text, layout) in cases {
        let found =
            parsed(&sateen(&[NO_FABRIC], &["explain", text, "-t", "I32", "--json"]).success());
        let layout = layout.unwrap();
        let blocks =
            layout.blocks().map(|block| json!({ "offset": block.offset, "bytes": block.bytes }));
        assert_eq!(found["first_blocks"], Value::from_iter(blocks), "{text}");
        assert_eq!(found["descriptor"], layout.to_string(), "{text}");
    }
}

#[test]
fn explain_says_what_is_wrong_with_its_input() {
    let cases: &[(&[&str], &str)] = &[
        (&["vektor(3, 2, 1)"], "there is no layout \"vektor\"; use one of"),
        (&[""], "there is no layout"),
        (&["vector(3, 2, 1"], "go in parentheses"),
        (&["vector(3, 2)"], "vector(COUNT, BLOCK, STRIDE)"),
        (&["vector(3, , 1)"], "a number is missing"),
        (&["vector(-3, 2, 1)"], "cannot be negative, as -3 is"),
        (&["vector(3, 2.5, 1)"], "\"2.5\" is not a whole number"),
        (&["vector(3, 1 2, 1)"], "\"1 2\" is not a whole number"),
        (&["vector(2^64, 1, 1)"], "2^64 would overflow"),
        (&["vector(2^40, 1, 2^40)"], "would overflow"),
        (&["indexed_block(1, 4, 0)"], "indexed_block(BLOCK; DISPLACEMENT, ...)"),
        (&["indexed(1, 2; 0)"], "displacement"),
        (&["subarray(4; 2; 1; pascal)"], "c or fortran"),
        (&["contiguous(1)", "--type", "float"], "use one of u8"),
        (&["contiguous(2)", "--origin", "contiguous(3)"], "has 3 elements but the target has 2"),
    ];
    for (arguments, message) in cases {
        let outcome = sateen(&[NO_FABRIC], &[&["explain"], *arguments].concat()).failure(message);
        assert_eq!(outcome.stdout, "");
    }
    for (setting, message) in [("SATEEN_PAHT", "SATEEN_PATH?"), ("SATEEN_PROVIDER", "no provider")]
    {
        sateen(&[(setting, "packed")], &["explain", "contiguous(1)"]).failure(message);
    }
}

#[test]
fn explain_draws_order_gaps_and_repeats() {
    let backwards = ["byte -16 -12 -8 -4 0 4", "element 4 5 2 3 0 1"];
    assert_shows(&explain("vector(3, 2, -2)", "i32"), &backwards);
    assert_shows(&explain("indexed_block(1; 4, 0, 2)", "u8"), &["element 1 · 2 · 0"]);
    assert_shows(&explain("vector(3, 2, 0)", "f64"), &["element 0 1", "again 2 3", "again 4 5"]);
    assert_shows(&explain("vector(10, 1, 0)", "f64"), &["again 3", "again +6"]);
    let unaligned = ["byte 0 2 4 6 8", "element 0 0 · 1 1"];
    assert_shows(&explain("vector_bytes(2, 1, 6)", "i32"), &unaligned);
    assert_shows(&explain("vector(0, 1, 1)", "i32"), &["It touches nothing."]);
}

#[test]
fn explain_draws_huge_layouts_to_scale() {
    let ends = |shade: &str| [shade.repeat(16), "·".repeat(32), shade.repeat(16)].concat();
    assert_shows(&explain("vector(2, 1000, 3000)", "f64"), &[&ends("█"), "0 32000"]);
    // None of these could be walked before the deadline.
    assert_shows(&explain("vector(10^15, 1, 2)", "f64"), &[&"▒".repeat(64)]);
    assert_shows(&explain("vector(10^15, 1, -100)", "u8"), &[&"░".repeat(64)]);
    assert_shows(&explain("strided(1; 2^40, 2; 2, 6597069766657)", "u8"), &[&ends("▒")]);
    assert_shows(&explain("contiguous(9223372036854775807)", "u8"), &[&"█".repeat(64)]);
}

#[test]
fn explain_names_the_paths_that_a_job_takes() {
    let off = ("SATEEN_SHARED_MEMORY", "off");
    let environments: [(&[_], _); 4] = [
        (&[TCP], "host"),
        (&[TCP, ("SATEEN_PATH", "packed")], "host"),
        (&[TCP, off, ("SATEEN_NATIVE_BYTES", "4K")], "fabric"),
        (&[TCP, ("SATEEN_PATH", "native")], "host"),
    ];
    for (settings, route) in environments {
        job(2).with(settings).run_in_job(|job| {
            let window = Window::allocate(job, 1 << 16).unwrap();
            let layouts = [(8, 1, 2), (4, 1024, 2048), (4, 1024, 0)];
            for (count, block, stride) in layouts.into_iter().filter(|_| job.rank() == 0) {
                let text = format!("vector({count}, {block}, {stride})");
                let told = parsed(&sateen(settings, &["explain", &text, "--json"]).success());
                let layout = Layout::vector(F64, count, block, stride).unwrap();
                for operation in ["put", "get", "accumulate"] {
                    let taken = path_taken(job, &window, operation, &layout).to_string();
                    let row =
                        rows(&told["paths"], &[("route", route), ("operation", operation)])[0];
                    assert_eq!(row["path"], taken, "{text}: {row}");
                }
            }
        });
    }
}

fn path_taken(job: &Job, window: &Window, operation: &str, layout: &Layout) -> Path {
    let (before, mut data) = (job.counters(), vec![0.0; layout.elements()]);
    match operation {
        "put" => window.put(&data, 1, 0, layout).unwrap(),
        "get" => window.get(&mut data, 1, 0, layout).unwrap(),
        _ => window.accumulate(&data, 1, 0, layout, Op::Sum).unwrap(),
    }
    let grew = |&path: &Path| job.counters().operations(path) > before.operations(path);
    Path::ALL.iter().copied().find(grew).unwrap()
}

#[test]
fn explain_weighs_the_origin_and_gives_reasons() {
    let line = |extra: &[&str]| {
        let arguments = [&["explain", "contiguous(2^20)"], extra].concat();
        let outcome = sateen(&[TCP], &arguments).success();
        outcome.stdout.lines().find(|line| line.contains("over tcp")).unwrap().to_owned()
    };
    let (dense, scattered) = (line(&[]), line(&["--origin", "vector(2^20, 1, 2)"]));
    assert!(dense.contains("native") && dense.contains("8388608 bytes"), "{dense}");
    assert!(scattered.contains("packed"), "{scattered}");
    assert!(explain("contiguous(1)", "u8").stdout.contains("cannot load libfabric"));
}

#[test]
fn bench_measures_every_case_on_every_path() {
    let report = parsed(&sateen(&[TCP], &["bench", "--milliseconds", "1", "--json"]).success());
    let results = &report["results"];
    let layouts = rows(results, &[("path", "direct"), ("operation", "put")]).len();
    assert!(layouts >= 5);
    let routes = [
        ("shared memory", "direct"),
        ("shared memory", "packed"),
        ("tcp", "native"),
        ("tcp", "packed"),
    ];
    for (transport, path) in routes {
        for operation in ["put", "get", "accumulate"] {
            let found = rows(
                results,
                &[("transport", transport), ("path", path), ("operation", operation)],
            );
            let possible = (path, operation) != ("native", "accumulate");
            assert_eq!(
                found.len(),
                if possible { layouts } else { 0 },
                "{transport} {path} {operation}"
            );
            assert!(found.iter().all(|row| row["seconds"].as_f64() > Some(0.0)));
        }
    }
    // One path for each case on each of the two transports.
    let planned = rows(results, &[]).iter().filter(|row| row["planned"] == true).count();
    assert_eq!(planned, 2 * 3 * layouts);
}

#[test]
fn quick_bench_prints_one_short_table_for_the_chosen_provider() {
    let settings = [("SATEEN_PROVIDER", "shm"), ("SATEEN_SHARED_MEMORY", "off")];
    let outcome = sateen(&settings, &["bench", "--quick", "--milliseconds", "1"]).success();
    assert_shows(&outcome, &["shared memory shm shm", "direct native packed"]);
    assert!(outcome.stdout.lines().count() <= 20, "{outcome}");
    assert_eq!(outcome.stderr, "", "no progress bar without a terminal");
}

#[test]
fn bench_does_without_libfabric_unless_a_provider_is_asked_for() {
    let arguments = ["bench", "--quick", "--milliseconds", "1"];
    let outcome = sateen(&[NO_FABRIC], &arguments).success();
    assert_shows(&outcome, &["shared memory", "direct"]);
    assert!(outcome.stderr.contains("cannot load libfabric"), "{outcome}");
    sateen(&[NO_FABRIC, TCP], &arguments).failure("cannot load libfabric");
    sateen(&[("SATEEN_PROVIDER", "pigeon")], &arguments).failure("there is no provider");
}

#[test]
fn bench_measures_progress_on_both_transports() {
    let outcome = sateen(&[TCP], &["bench", "--progress", "--milliseconds", "10"]).success();
    let counts = ["to a busy rank", "% of a core"].map(|it| outcome.stdout.matches(it).count());
    assert_eq!(counts, [2, 4], "{outcome}");
}
