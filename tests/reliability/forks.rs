//! A rank's forked child neither hides that rank's death nor harms it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rustix::process::{Pid, WaitOptions, waitpid};
use sateen::{Context, ErrorKind, Forest, LockMode, Op, Region, Root, Window, WindowOptions};
use testkit::harm::die;
use testkit::rank::{Rank, dense};
use testkit::settings::{CHECKED, MANUAL, RINGS, SHM, TCP};
use testkit::{Lack, command, finish, job, side_by_side, skip};

use crate::harm::{names, until_failure};

/// How long a child lives, unless the test ends it.
const CHILD_SECONDS: u32 = 20;

fn fork() -> Option<Pid> {
    // SAFETY: the children below take no lock that another thread may have held.
    Pid::from_raw(unsafe { libc::fork() })
}

/// Leaves a child that keeps all that it inherits, but for the streams that a launcher waits for.
fn leave_a_child() {
    if fork().is_none() {
        // SAFETY: the child uses none of its parent's data.
        unsafe {
            (0..3).for_each(|stream| _ = libc::close(stream));
            libc::sleep(CHILD_SECONDS);
            libc::_exit(0);
        }
    }
}

/// With `watched`, rank 0's watch exists before the fork.
fn dies_behind_a_child(job: testkit::Launch, watched: bool) {
    job.survive(1, || {
        let me = Rank::join();
        if me.rank() == 1 {
            std::thread::sleep(Duration::from_millis(if watched { 1300 } else { 0 }));
            me.barrier().unwrap();
            leave_a_child();
            die();
        }
        let began = Instant::now();
        names(1, until_failure(|| me.barrier()));
        assert!(began.elapsed().as_secs() < u64::from(CHILD_SECONDS / 2), "the child hid it");
    });
}

#[test]
fn a_child_does_not_hide_its_parents_death() {
    // The shell is the namespace's first process. Its end would end the child, so it awaits rank 0's.
    let script = r#""$@"; [ $PMI_RANK = 0 ] && exec touch "$TEST_ROLL.end"
        until [ -e "$TEST_ROLL.end" ]; do sleep 0.05; done; exit 1"#;
    let hidden = ["unshare", "-rpf", "--mount-proc", "sh", "-c", script, "sh"];
    let mut jobs = vec![job(2), job(2).with(&TCP[..1]).hosts(2)];
    match finish(command("unshare").args(&hidden[1..3]).arg("true")).status.success() {
        true => jobs.push(job(2).wrapper(hidden)),
        false => skip(Lack::Kernel, "cannot make pid namespaces here"),
    }
    let cases = jobs.iter().flat_map(|job| [(job.clone(), false), (job.clone(), true)]);
    side_by_side(cases, |(job, watched)| dies_behind_a_child(job, watched));
}

#[test]
fn a_child_does_not_keep_the_connection_to_the_launcher() {
    job(1).run_as_rank(|_| {
        let path = format!("/proc/self/fd/{}", std::env::var("PMI_FD").unwrap());
        let (path, mut target) = (std::ffi::CString::new(path).unwrap(), [0_u8; 7]);
        let Some(child) = fork() else {
            // SAFETY: the buffer has this room, and the child uses nothing else.
            unsafe {
                libc::readlink(path.as_ptr(), target.as_mut_ptr().cast(), target.len());
                libc::_exit((&target == b"socket:").into());
            }
        };
        await_success(child);
    });
}

fn await_success(child: Pid) {
    let (_, status) = waitpid(Some(child), WaitOptions::empty()).unwrap().unwrap();
    assert_eq!(status.exit_status(), Some(0));
}

/// As a program's own exit handler would, the child finalises. It then drops all and exits.
#[test]
fn a_childs_exit_does_not_harm_its_parent() {
    let cases = [RINGS, TCP, SHM].into_iter().flat_map(|it| [(it, false), (it, true)]);
    side_by_side(cases, |(settings, is_manual)| {
        job(3).with(settings).with(if is_manual { &[MANUAL] } else { &[] }).run(|| {
            let me = Rank::join();
            let window = WindowOptions::new().adopt(&me, vec![0_u64]).unwrap();
            let Some(child) = fork() else {
                let refused = me.job.finalize().is_err_and(|it| it.kind() == ErrorKind::Closed);
                drop(window);
                std::process::exit((!refused).into());
            };
            await_success(child);
            me.barrier().unwrap();
            // On old connections, and on a new one.
            for handle in [&window, &window.on(&Context::new(&me).unwrap()).unwrap()] {
                handle.fetch_op(1_u64, me.next(), 0, Op::Sum).unwrap();
            }
            assert_eq!(me.settled::<u64>(&window), [2]);
            me.job.finalize().unwrap();
        });
    });
}

/// At each fork, operations are unfinished, locks are held, and another thread is in a call.
fn forks_while_busy() {
    const FORKS: u64 = 8;
    let me = Rank::join();
    let (next, word, done) = (me.next(), dense::<u64>(1), AtomicBool::new(false));
    let window = WindowOptions::new().adopt(&me, vec![0_u64]).unwrap();
    let busy = WindowOptions::new().adopt(&me, vec![0_u64]).unwrap();
    let mapped = Window::allocate(&me, 8).unwrap();
    let apart = window.on(&Context::new(&me).unwrap()).unwrap();
    let idle = Context::new(&me).unwrap();
    idle.flush().unwrap();
    let region = Region::attach(&me, vec![0_u8]).unwrap();
    let team = me.split(Some(0), 0).unwrap().unwrap();
    let forest = Forest::new(&me, 1, None, &[Root { rank: next, index: 0 }]).unwrap();
    let lock = mapped.lock(next, LockMode::Exclusive).unwrap();
    mapped.acquire_word(next, 0).unwrap();
    let (lock, apart) = std::thread::scope(|threads| {
        threads.spawn(|| {
            while !done.load(Relaxed) {
                busy.fetch_op(1_u64, next, 0, Op::Sum).unwrap();
            }
        });
        let mut children = Vec::new();
        for _ in 0..FORKS {
            let mut requests = [&window, &apart]
                .map(|it| it.start_accumulate(vec![1_u64], next, 0, &word, Op::Sum));
            let Some(child) = fork() else {
                // SAFETY: it only sets a timer, which ends a child that hangs.
                unsafe { libc::alarm(CHILD_SECONDS) };
                me.progress();
                drop((requests, lock, region, team));
                let calls = [
                    mapped.release_word(next, 0),
                    mapped.fetch_op(1_u64, next, 0, Op::Sum).map(drop),
                    mapped.put(&[1_u64], next, 0, &word),
                    idle.flush(),
                    idle.fence(),
                    apart.flush_all(),
                    me.barrier(),
                    forest.free(),
                    apart.free(),
                ];
                let refused = calls.map(|it| it.is_err_and(|it| it.kind() == ErrorKind::Closed));
                // SAFETY: it ends the child.
                unsafe { libc::_exit(refused.contains(&false).into()) };
            };
            children.push(child);
            requests.iter_mut().for_each(|request| request.wait().unwrap());
        }
        done.store(true, Relaxed);
        children.into_iter().for_each(await_success);
        (lock, apart)
    });
    assert!(!mapped.try_acquire_word(next, 0).unwrap(), "a child released its parent's lock");
    lock.unlock().and(apart.flush_all()).unwrap();
    assert_eq!(me.settled::<u64>(&window), [2 * FORKS]);
    me.job.finalize().unwrap();
}

#[test]
fn a_child_of_a_busy_rank_frees_and_drops_everything() {
    let cases = [&[][..], RINGS, TCP, &[MANUAL], &[CHECKED]];
    side_by_side(cases, |settings| job(2).with(settings).run(forks_while_busy));
}
