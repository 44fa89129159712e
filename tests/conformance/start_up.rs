//! A job starts on all its ranks or on none.

use sateen::datatype::SimdLevel;
use sateen::{Atomicity, ErrorKind, Job, JobOptions, Window, WindowOptions};
use testkit::rank::{Rank, refused};
use testkit::settings::{RINGS, Settings, TCP};

#[test]
fn a_bad_setting_fails_the_start() {
    let cases = [
        ("SATEEN_PROVDER", "tcp", "did you mean SATEEN_PROVIDER"),
        ("SATEEN_PROVIDER", "carrier-pigeon", "carrier-pigeon"),
        ("SATEEN_SIMD", "mmx", "mmx"),
    ];
    for (name, value, words) in cases {
        testkit::job(2)
            .env(name, value)
            .run(|| _ = refused(Job::init(), ErrorKind::Setting, &[words]));
    }
}

#[test]
fn one_ranks_bad_setting_fails_all_ranks() {
    testkit::job(2).run(|| {
        let me = Rank::join();
        let cases: [(Settings, &str); 8] = [
            (&[("SATEEN_CHUNK", "4K")], "SATEEN_CHUNK is not a setting"),
            (&[("SATEEN_PROGRESS", "eager")], "thread, or manual"),
            (&[("SATEEN_TOPOLOGY", "0,left")], "SATEEN_TOPOLOGY=0,left"),
            (&[("SATEEN_PATH", "direct"), TCP[1]], "needs shared memory"),
            (RINGS, "give all ranks the same"),
            (&[("SATEEN_CHUNK_BYTES", "4K")], "give all ranks the same"),
            (&TCP[1..], "give all ranks the same"),
            (&[("SATEEN_PROVIDER", "carrier-pigeon")], "carrier-pigeon"),
        ];
        for (settings, words) in cases {
            let mine = if me.rank() == 1 { settings } else { &[] };
            refused(me.second_job(mine, |_| ()), ErrorKind::Setting, &[words]);
        }

        // Providers that differ are refused at the start, or when a window first needs them.
        let provider = ("SATEEN_PROVIDER", ["shm", "sockets"][me.rank()]);
        refused(
            me.second_job(&[provider, TCP[1]], |_| ()),
            ErrorKind::Setting,
            &["shm", "sockets"],
        );
        let job = me.second_job(&[provider], |_| ()).unwrap();
        let atomic = WindowOptions::new().atomicity(Atomicity::Provider).allocate(&job, 8);
        refused(atomic, ErrorKind::Setting, &["shm", "sockets"]);

        let window = Window::allocate(&job, 8).unwrap();
        refused(window.on(me.default_context()), ErrorKind::Argument, &["another job"]);
        job.finalize().unwrap();
        me.job.finalize().unwrap();
    });
}

#[test]
fn a_job_starts_among_a_module_files_variables_and_with_values_as_people_write_them() {
    let variables = &[
        ("SATEEN_ROOT", "/opt/sateen"),
        ("SATEEN_PATH", "/opt/sateen"),
        ("SATEEN_PROVIDER", "TCP"),
        ("SATEEN_SIMD", "PORTABLE"),
        ("SATEEN_LOG", "warning"),
        ("SATEEN_CHUNK_BYTES", "256KB"),
        ("SATEEN_TIMEOUT_SECONDS", "60s"),
    ];
    testkit::job(2).with(variables).run(|| {
        Job::init().unwrap().finalize().unwrap();
        assert_eq!(SimdLevel::current().unwrap(), SimdLevel::Portable);
    });
}

#[test]
fn options_stand_in_for_the_environment() {
    let bad = &[("SATEEN_PROVDER", "tcp"), ("SATEEN_SIMD", "mmx"), ("SATEEN_LOG", "trace")];
    let outcome = testkit::job(2).with(bad).run(|| {
        let job = JobOptions::new().set("path", "packed").set("Simd", "portable").init().unwrap();
        let window = Window::allocate(&job, 8).unwrap();
        window.swap(1_u64, 1 - job.rank(), 0).unwrap();
        assert_eq!(job.counters().operations(sateen::Path::Packed), 1);
        assert_eq!(SimdLevel::current().unwrap(), SimdLevel::Portable);

        let mut cases = vec![("root", "/opt".into(), "SATEEN_ROOT is not a setting")];
        cases.push(("path", "/opt".into(), "SATEEN_PATH=/opt is not understood"));
        let other_level = SimdLevel::available().get(1).map(ToString::to_string);
        cases.extend(other_level.map(|level| ("simd", level, "this process uses portable")));
        for (name, value, words) in cases {
            let options = JobOptions::new();
            let options = if job.rank() == 1 { options.set(name, value) } else { options };
            let second = options.from_all_gather(job.rank(), 2, |mine, all| {
                job.all_gather(mine).map(|gathered| all.copy_from_slice(&gathered))
            });
            refused(second, ErrorKind::Setting, &[words]);
        }
        job.finalize().unwrap();
    });
    assert_eq!(outcome.map(|it| it.stderr).unwrap_or_default(), "");
}

#[test]
fn the_log_leaves_the_global_subscriber_to_the_program() {
    testkit::job(1).env("SATEEN_LOG", "trace").run(|| {
        Job::init().unwrap().finalize().unwrap();
        assert!(!tracing::dispatcher::has_been_set());
    });
}

#[test]
fn a_missing_libfabric_is_named() {
    testkit::job(2).over_tcp().env("SATEEN_LIBFABRIC", "/nowhere/libfabric.so.1").run(|| {
        refused(Job::init(), ErrorKind::Fabric, &["/nowhere/libfabric.so.1"]);
    });
}
