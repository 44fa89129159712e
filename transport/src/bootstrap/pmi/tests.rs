//! The client against launchers that use the protocol's whole freedom, or break it.

use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use super::*;

const INIT: &str = "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\n";
const MAXES: &str = "cmd=maxes kvsname_max=256 keylen_max=64 vallen_max=1024\n";
const NAME: &str = "cmd=my_kvsname kvsname=store\n";
const PUT: &str = "cmd=put_result\n";
const BARRIER: &str = "cmd=barrier_out\n";

/// Gathers `mine` in a job of one rank whose launcher says `replies` and reads nothing meanwhile.
/// Returns the outcome and the requests.
fn gather(replies: &[&str], mine: &[u8]) -> (Result<Vec<u8>>, String) {
    let (ours, mut launcher) = UnixStream::pair().unwrap();
    launcher.write_all(replies.concat().as_bytes()).unwrap();
    let outcome = Client::join(ours.as_fd(), (0, 1), Duration::from_millis(20))
        .and_then(|mut client| client.all_gather(mine));
    drop(ours);
    let mut requests = Vec::new();
    // Replies that were left unread turn the end into a reset.
    _ = launcher.read_to_end(&mut requests);
    (outcome, String::from_utf8(requests).unwrap())
}

fn error(replies: &[&str], mine: &[u8]) -> String {
    gather(replies, mine).0.unwrap_err().to_string()
}

#[test]
fn replies_may_be_in_any_order_with_more_space_and_more_keys() {
    let init = "rc=+0  cmd=response_to_init\n";
    let get = "value=6162 \tmsg=success found=TRUE cmd=get_result rc=00\n";
    assert_eq!(gather(&[init, MAXES, NAME, PUT, BARRIER, get], b"ab").0.unwrap(), b"ab");
}

#[test]
fn requests_fit_a_servers_line_whatever_the_stores_name() {
    let name = format!("cmd=my_kvsname kvsname={}\n", "n".repeat(500));
    let (_, requests) = gather(&[INIT, MAXES, &name, PUT, PUT, PUT], &[7; 400]);
    assert!(requests.ends_with("cmd=barrier_in\n"), "{requests}");
    assert!(requests.lines().all(|line| line.len() < MAX_REQUEST), "{requests}");
}

#[test]
fn another_version_and_short_keys_are_refused() {
    assert!(error(&["cmd=response_to_init pmi_version=2 rc=0\n"], b"a").contains("pmi_version=2"));
    let maxes = MAXES.replace("keylen_max=64", "keylen_max=12");
    assert!(error(&[INIT, &maxes, NAME], b"a").contains("keys of 11 characters are too short"));
}

#[test]
fn an_endless_line_is_refused() {
    assert!(error(&[&"x".repeat(70_000)], b"a").contains("a line with no end"));
}

#[test]
fn a_launcher_that_stops_reading_is_not_awaited_for_ever() {
    let message = error(&[INIT, MAXES, NAME, &PUT.repeat(5000)], &vec![0; 2_000_000]);
    assert!(message.contains("SATEEN_JOIN_SECONDS"), "{message}");
}

#[test]
fn an_error_quotes_no_value() {
    let message = error(&[INIT, MAXES, NAME, PUT, BARRIER, "cmd=get_result value=5ec4e\n"], b"abc");
    assert!(message.contains("cmd=get_result") && !message.contains("5ec4e"), "{message}");
}
