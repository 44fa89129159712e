//! Within a host, long transfers reach the caller's memory through the kernel while its owner is away.

use rustix::process::{Signal, kill_process};
use sateen::{Counters, ErrorKind, Layout, Path, Primitive::U64, Window, WindowOptions};
use testkit::rank::{Rank, assert_same, dense, fetched, refused};
use testkit::{Lack, eventually, settings::MANUAL, skip};

use crate::order::{WORDS, race};

fn goes_native(me: &Rank, window: &Window) -> bool {
    let read = || drop(fetched::<u64>(window, 1, 0, WORDS));
    me.spends(|counters| counters.operations(Path::Native), read) == 1
}

/// Runs `act` at rank 0 once it is sure that rank 1 makes no call. `act` learns whether the kernel
/// has copied for it.
fn while_the_owner_is_away(me: &Rank, act: impl FnOnce(&Window, bool)) {
    let window = WindowOptions::new().adopt(me, vec![0_u64; 8 * WORDS]).unwrap();
    let done = Window::allocate(me, 8).unwrap();
    if me.rank() == 1 {
        // A direct put drives no progress, so it does not count as a call.
        done.put(&[1_u64], 0, 0, &dense::<u64>(1)).unwrap();
        return me.watch(&done, 0, 1);
    }
    me.watch(&done, 0, 1);
    let copies =
        me.spends(Counters::provider_operations, || eventually(|| goes_native(me, &window)));
    act(&window, copies != 0);
    let released = done.put(&[1_u64], 1, 0, &dense::<u64>(1));
    // `act` may have killed the owner.
    assert!(released.as_ref().err().is_none_or(|error| error.peer() == Some(1)), "{released:?}");
}

#[test]
fn kernel_copies_keep_order_and_gaps() {
    for settings in [&[][..], &[MANUAL]] {
        testkit::job(2).with(settings).run_as_rank(|me| {
            while_the_owner_is_away(me, |window, permitted| {
                if !permitted {
                    skip(
                        Lack::Kernel,
                        "ptrace rules forbid kernel copies; checking the packed path",
                    );
                }
                let mut model = race(me, window, || ());
                model.resize(8 * WORDS, 0);
                let layout = Layout::vector(U64, 20, 4000, -4001).unwrap();
                let (offset, values) = (100_000, Vec::from_iter(1..=80_000_u64));
                for (index, block) in values.chunks(4000).enumerate() {
                    model[offset - 4001 * index..][..4000].copy_from_slice(block);
                }
                let put = || window.put(&values, 1, 8 * offset, &layout).unwrap();
                assert_eq!(me.spends(Counters::provider_operations, put) != 0, permitted);
                assert_same(&fetched::<u64>(window, 1, 0, 8 * WORDS), &model, "the window");
            });
        });
    }
}

#[test]
fn forbidden_kernel_copies_go_packed_and_are_not_tried_again() {
    testkit::job(2).run(|| {
        let me = Rank::join();
        if !forbid_kernel_copies() {
            skip(Lack::Kernel, "cannot filter system calls here");
            return me.job.finalize().unwrap();
        }
        while_the_owner_is_away(&me, |window, permitted| {
            assert!(!permitted && !goes_native(&me, window));
            let model = race(&me, window, || ());
            assert_same(&fetched::<u64>(window, 1, 0, WORDS), &model, "the window");
        });
        me.job.finalize().unwrap();
    });
}

#[test]
fn a_kernel_copy_to_a_dead_owner_names_it() {
    testkit::job(2).survive(1, || {
        let me = Rank::join();
        let owner = me.process_of(1);
        while_the_owner_is_away(&me, |window, _| {
            kill_process(owner, Signal::KILL).unwrap();
            let put = || window.put(&vec![1_u64; WORDS], 1, 0, &dense::<u64>(WORDS));
            let flushed = || put().and_then(|()| window.flush(1));
            eventually(|| flushed().is_err());
            refused(flushed(), ErrorKind::PeerFailed, &["rank 1"]);
        });
    });
}

/// Makes both calls fail with `EPERM` in this thread, as a container's filter does.
fn forbid_kernel_copies() -> bool {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, k, jt| libc::sock_filter { code: code as u16, jt, jf: 0, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, libc::SYS_process_vm_readv as u32, 2),
        step(BPF_JMP | BPF_JEQ, libc::SYS_process_vm_writev as u32, 1),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: the program outlives the call, which copies it.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
            && libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &raw const program) == 0
    }
}
