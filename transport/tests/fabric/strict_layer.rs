//! The strict layer itself: passing behind it means something only if it can fail.

use sateen_transport::fabric::Modes;
use testkit::{command, finish, repository, side_by_side, strict_layer};

use crate::support::*;

#[test]
fn it_demands_every_mode_and_one_segment() {
    let limits = strict_provider("tcp").limits().clone();
    assert_eq!(limits.modes, Modes::all() - Modes::CONTEXT);
    assert!(limits.modes.to_string().starts_with("FI_CONTEXT2 FI_ASYNC_IOV FI_MR_LOCAL"));
    assert_eq!((limits.local_segments, limits.remote_segments), (1, 1));
    assert_eq!(provider("tcp").limits().modes.to_string(), "none");
}

#[test]
fn it_notices_each_mistake() {
    let program = format!("{}.mistakes", strict_layer());
    let mut make = command("make");
    make.current_dir(repository().join("transport/tests/strict-fabric"));
    finish(make.arg(format!("OUT={}", strict_layer())).arg(&program)).success();
    finish(&mut command(&program)).success();
    let mistakes = [
        ("no-descriptor", "has no descriptor"),
        ("short-region", "outside its region"),
        ("unbound-region", "not bound and enabled"),
        ("own-key", "not from fi_mr_key"),
        ("offset", "below its region"),
        ("two-segments", "the limit is 1"),
        ("reused-context", "already in use"),
        ("touched-context", "a context changed"),
        ("touched-list", "list changed"),
        ("early-close", "closed while an operation used it"),
        ("close-order", "closed before its regions"),
        ("bare-unmap", "unmapped past libc"),
        ("second-registration", "registered again"),
        ("unread-message", "could still arrive"),
    ];
    // PSM's handler would leave a backtrace file for each abort.
    let quiet = [("IPATH_NO_BACKTRACE", "1"), ("HFI_NO_BACKTRACE", "1")];
    side_by_side(mistakes, |(mistake, complaint)| {
        finish(command(&program).envs(quiet).arg(mistake)).failure(complaint)
    });
}
