//! A job starts on all its ranks or on none, and only they can send it messages.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use sateen::{Atomicity, ErrorKind, Job, Region, RegionHandle, Result, Window, WindowOptions};

use crate::configurations::{RINGS, Settings, TCP};
use crate::rank::{Rank, dense, eventually, refused};
use crate::support;

/// A second job of the same ranks, started under `settings`. `edit` sees what each all-gather gave.
fn second_job(me: &Rank, settings: Settings, mut edit: impl FnMut(&mut [u8])) -> Result<Job> {
    // SAFETY: the first job has not loaded libfabric, so no other thread reads the environment.
    settings.iter().for_each(|(name, value)| unsafe { std::env::set_var(name, value) });
    let job = Job::from_all_gather(me.rank(), me.size(), |mine, all| {
        me.all_gather(mine).map(|gathered| (all.copy_from_slice(&gathered), edit(all)).1)
    });
    // SAFETY: removing a variable frees nothing that a reader may hold.
    settings.iter().for_each(|(name, _)| unsafe { std::env::remove_var(name) });
    job
}

#[test]
fn a_bad_setting_fails_the_start() {
    let cases = [
        ("SATEEN_PROVDER", "tcp", "did you mean SATEEN_PROVIDER"),
        ("SATEEN_PROVIDER", "carrier-pigeon", "carrier-pigeon"),
        ("SATEEN_SIMD", "mmx", "mmx"),
    ];
    for (name, value, words) in cases {
        support::job(2)
            .env(name, value)
            .run(|| _ = refused(Job::init(), ErrorKind::Setting, &[words]));
    }
}

#[test]
fn one_ranks_bad_setting_fails_all_ranks() {
    support::job(2).run(|| {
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
            refused(second_job(&me, mine, |_| ()), ErrorKind::Setting, &[words]);
        }

        // Providers that differ are refused at the start, or when a window first needs them.
        let provider = ("SATEEN_PROVIDER", ["shm", "sockets"][me.rank()]);
        refused(
            second_job(&me, &[provider, TCP[1]], |_| ()),
            ErrorKind::Setting,
            &["shm", "sockets"],
        );
        let job = second_job(&me, &[provider], |_| ()).unwrap();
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
    support::job(2).over_tcp().env("SATEEN_LIBFABRIC", "/nowhere/libfabric.so.1").run(|| {
        refused(Job::init(), ErrorKind::Fabric, &["/nowhere/libfabric.so.1"]);
    });
}

/// Set once the library has logged that it dropped a message.
static DROPPED: AtomicBool = AtomicBool::new(false);

struct Log;

impl std::io::Write for Log {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        DROPPED.fetch_or(String::from_utf8_lossy(line).contains("outside the job"), Relaxed);
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Rank 1 joins with one bit of the secret wrong, and all else right.
#[test]
fn a_message_with_a_wrong_secret_is_ignored() {
    for settings in [RINGS, TCP] {
        support::job(2).run(|| {
            tracing::subscriber::set_global_default(
                tracing_subscriber::fmt().with_writer(|| Log).finish(),
            )
            .unwrap();
            let me = Rank::join();
            for wrong in [false, true] {
                // The secret is the first thing that rank 0 tells the others.
                let mut flip = u8::from(wrong && me.rank() == 1);
                let job =
                    second_job(&me, settings, |all| all[0] ^= std::mem::take(&mut flip)).unwrap();
                let region = Region::attach(&job, vec![0_u8]).unwrap();
                let mut handle = region.handle().to_bytes();
                me.broadcast(0, &mut handle).unwrap();
                if me.rank() == 1 {
                    let window = Window::open(&job, &RegionHandle::from_bytes(handle)).unwrap();
                    window.put(&[1_u8], 0, 0, &dense::<u8>(1)).unwrap();
                } else {
                    let landed = || {
                        region.local().test(0, sateen::Comparison::Equal, 1_u8).unwrap().is_some()
                    };
                    eventually(|| DROPPED.load(Relaxed) || landed());
                    assert_eq!((DROPPED.load(Relaxed), landed()), (wrong, !wrong));
                }
                me.barrier().unwrap();
            }
            me.job.finalize().unwrap();
        });
    }
}
