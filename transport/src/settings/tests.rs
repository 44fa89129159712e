use super::*;

fn parse(pairs: &[(&str, &str)]) -> Result<Settings> {
    Settings::parse(pairs.iter().map(|&(name, value)| (name.into(), value.into())))
}

fn shown(pairs: &[(&str, &str)]) -> String {
    format!("{:?}", parse(pairs).unwrap_or_else(|error| panic!("{pairs:?}: {error}")))
}

#[test]
fn every_default_parses_in_any_case_and_in_quotes() {
    for setting in SETTINGS.iter().filter(|setting| setting.name != "SATEEN_LIBFABRIC") {
        let quoted = format!(" \"{}\"\r", setting.default.to_uppercase());
        assert_eq!(shown(&[(setting.name, &quoted)]), shown(&[]), "{}", setting.name);
    }
}

#[test]
fn values_are_read_as_people_type_them() {
    let cases: [(&str, &str, &[&str]); 15] = [
        ("PROVIDER", "verbs;ofi_rxm", &["VERBS;OFI_RXM", "'verbs;ofi_rxm'"]),
        ("INTERFACE", "lo", &["LO"]),
        ("SHARED_MEMORY", "off", &["OFF", "0", "False", "no", "disabled"]),
        ("PATH", "packed", &["Packed", " packed\n"]),
        ("PROGRESS", "manual", &["MANUAL", "off"]),
        ("CHUNK_BYTES", "16384", &[" 16 KiB", "16KB", "16k", "16Ki", "16_384", "16384 bytes"]),
        ("CHUNK_BYTES", "1572864", &["1.5M", "1.5 mb", "1536K"]),
        ("NATIVE_BYTES", "1073741824", &["1G", "1GiB"]),
        ("TOPOLOGY", "0,0,1", &["0, 0, 1", "0 0 1", "[0,0,1]", "0,0,1,"]),
        ("JOIN_SECONDS", "5400", &["90m", "1.5h", "90 min", "5400.0"]),
        ("TIMEOUT_SECONDS", "60", &["60s", "60 S", "1m", "60000ms", "60 seconds"]),
        ("STUCK_SECONDS", "0", &["never", "off", "0s"]),
        ("LOG", "off", &["error", "NONE", "0", "quiet"]),
        ("LOG", "debug", &["DEBUG", "on", "1"]),
        ("STATS", "1", &["on", "TRUE", "Yes"]),
    ];
    for (name, plain, others) in cases {
        let name = &format!("SATEEN_{name}");
        let expected = shown(&[(name, plain)]);
        assert_ne!(expected, shown(&[]), "{name}");
        for other in others {
            assert_eq!(shown(&[(name, other)]), expected, "{name}={other}");
        }
        assert_eq!(shown(&[(&name.to_lowercase(), plain)]), expected, "{name}");
    }
    let settings = parse(&[
        ("SATEEN_CHUNK_BYTES", "256KB"),
        ("SATEEN_TIMEOUT_SECONDS", "5m"),
        ("sateen_log", "trace"),
        ("SATEEN_LOG", "warning"),
        ("SATEEN_PATH", ""),
    ]);
    let Settings { chunk_bytes, timeout, log, path, .. } = settings.unwrap();
    assert_eq!((chunk_bytes, timeout.as_secs(), log, path), (256 << 10, 300, Level::Warn, None));
}

#[test]
fn variables_of_module_files_and_front_ends_are_not_ours() {
    let folders = "ROOT DIR HOME PATH PREFIX LIB LIBDIR INC BIN LOC LOG_DIR LIBFABRIC_DIR PATHS";
    for name in folders.split(' ') {
        for folder in ["/opt/sateen/0.1", "~/sateen", "/a:/b", "."] {
            assert_eq!(shown(&[(&format!("SATEEN_{name}"), folder)]), shown(&[]));
        }
    }
    let others = [
        ("SATEEN_VERSION", "1"),
        ("SATEEN_PATCH", "3"),
        ("SATEEN_STATIC", "ON"),
        ("SATEEN_SHARED", "ON"),
        ("SATEEN_LIBS", "-lsateen"),
        ("SATEEN_LIBFABRIC_VERSION", "1.17"),
        ("SATEEN_SHMEM_HEAP_SIZE", "1G"),
        ("SATEEN_STACK_SIZE", "8M"),
        ("SATEEN_STACK", "8M"),
        ("SATEEN_JOIN_SIZE", "8M"),
        ("SATEEN_TIMING", "1"),
        ("SATEEN_RUNNING", "1"),
        ("SATEEN_PROFILER", "x"),
        ("SATEEN_", "1"),
        ("Sateen_ROOT", "/opt/sateen"),
        ("sateen_log", "/var/log/build.txt"),
    ];
    assert_eq!(shown(&others), shown(&[]));
}

#[test]
fn a_near_miss_gets_the_name_that_was_meant() {
    let cases = [
        ("PROVDER", "tcp", "PROVIDER"),
        ("PROVIDERS", "pigeon", "PROVIDER"),
        ("PAHT", "packed", "PATH"),
        ("STAT", "1", "STATS"),
        ("SHAREDMEMORY", "off", "SHARED_MEMORY"),
        ("PROGRES", "eager", "PROGRESS"),
        ("TIMEOUT", "60", "TIMEOUT_SECONDS"),
        ("TIMEOUT_SECOND", "60", "TIMEOUT_SECONDS"),
        ("TIMOUT", "60", "TIMEOUT_SECONDS"),
        ("STUK_SECONDS", "60", "STUCK_SECONDS"),
        ("CHUNK_SIZE", "64K", "CHUNK_BYTES"),
        ("LOG_LEVEL", "debug", "LOG"),
        ("TUNING_FILE", "/etc/sateen.toml", "TUNING"),
    ];
    for (name, value, meant) in cases {
        let error = parse(&[(&format!("SATEEN_{name}"), value)]).expect_err(name).to_string();
        assert!(error.contains(&format!("did you mean SATEEN_{meant}?")), "{error}");
    }
}

#[test]
fn a_bad_value_gets_the_choices() {
    let error = parse(&[("SATEEN_PATH", "fast")]).unwrap_err();
    assert!(error.to_string().contains("direct, native or packed"), "{error}");
    for size in ["12", "1,500K", "-8K", "8 parsecs", "K", "nan", "inf", "1e400", "8é"] {
        assert!(parse(&[("SATEEN_CHUNK_BYTES", size)]).is_err(), "{size}");
    }
    for time in ["1", "60ms", "2d", "1:00", "1e30"] {
        assert!(parse(&[("SATEEN_TIMEOUT_SECONDS", time)]).is_err(), "{time}");
    }
    assert!(parse(&[("SATEEN_TOPOLOGY", ",")]).is_err());
}
