//! The strict layer itself: passing behind it means something only if it can fail.

use crate::support::*;
use sateen_transport::fabric::Modes;
use std::process::{Command, Stdio};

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
    strict_library();
    let program = make_strict(".mistakes");
    passes(&mut Command::new(&program));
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
    let children = mistakes.map(|(mistake, _)| {
        let mut command = Command::new(&program);
        // PSM's handler would leave a backtrace file for each abort.
        command.env("IPATH_NO_BACKTRACE", "1").env("HFI_NO_BACKTRACE", "1");
        command.arg(mistake).stderr(Stdio::piped()).spawn().unwrap()
    });
    let outputs = children.map(|child| child.wait_with_output().unwrap());
    for ((mistake, complaint), output) in mistakes.into_iter().zip(outputs) {
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains(complaint), "{mistake}: {said}");
    }
}
