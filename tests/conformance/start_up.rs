//! A job starts on all its ranks or on none.

use sateen::{Atomicity, ErrorKind, Job, Window, WindowOptions};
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
fn a_missing_libfabric_is_named() {
    testkit::job(2).over_tcp().env("SATEEN_LIBFABRIC", "/nowhere/libfabric.so.1").run(|| {
        refused(Job::init(), ErrorKind::Fabric, &["/nowhere/libfabric.so.1"]);
    });
}
