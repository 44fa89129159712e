//! Start-up under a launcher that offers only a key-value store.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use sateen::ErrorKind;
use sateen_transport::bootstrap::{self, Bootstrap};
use testkit::{command, finish, job};

static REQUESTS: AtomicUsize = AtomicUsize::new(0);

/// Steps between this rank and `sateen run`, to hide its all-gather command and count the requests.
fn relay() {
    relay_after(|_| ());
}

/// As [`relay`], and shows `hook` each request and reply first.
fn relay_after(mut hook: impl FnMut(&str) + Send + 'static) {
    let number = std::env::var("PMI_FD").unwrap().parse().unwrap();
    // SAFETY: the launcher leaves this descriptor open in every rank.
    let inherited = unsafe { BorrowedFd::borrow_raw(number) };
    let launcher = UnixStream::from(inherited.try_clone_to_owned().unwrap());
    let (ours, rank) = UnixStream::pair().unwrap();
    // SAFETY: nothing has used the descriptor yet.
    assert_eq!(unsafe { libc::dup2(rank.as_raw_fd(), number) }, number);
    std::thread::spawn(move || {
        let mut replies = BufReader::new(&launcher).lines().map_while(Result::ok);
        for request in BufReader::new(&ours).lines().map_while(Result::ok) {
            REQUESTS.fetch_add(1, Relaxed);
            hook(&request);
            writeln!(&launcher, "{request}").unwrap();
            let reply = replies.next().unwrap();
            hook(&reply);
            writeln!(&ours, "{}", reply.replace(" all_gather=1", "")).unwrap();
        }
    });
}

fn join(timeout: Duration) -> Box<dyn Bootstrap> {
    relay();
    bootstrap::from_environment(timeout).unwrap()
}

fn gather(launcher: &mut dyn Bootstrap, length: usize) {
    let part = |rank: usize| (0..length).map(move |at| (at * 7 + rank) as u8);
    let all = launcher.all_gather(&part(launcher.rank()).collect::<Vec<_>>()).unwrap();
    assert!(all.into_iter().eq((0..launcher.size()).flat_map(part)));
}

#[test]
fn requests_grow_with_neither_the_ranks_nor_the_all_gathers() {
    for job in [job(4), job(37), job(7).hosts(3)] {
        let ranks = job.ranks();
        let outcome = job.run(|| {
            let mut launcher = join(Duration::MAX);
            gather(&mut *launcher, 500);
            let requests = REQUESTS.load(Relaxed);
            [0, 1, 20_000, 8].into_iter().for_each(|length| gather(&mut *launcher, length));
            assert_eq!(REQUESTS.load(Relaxed), requests);
            assert!(requests <= 10 + ranks.ilog2() as usize, "{requests}");
            assert!(testkit::gauges::listeners().is_empty());
            println!("requests {requests}");
        });
        let Some(outcome) = outcome else { continue };
        let counts = outcome.stdout.lines().filter_map(|line| line.strip_prefix("requests "));
        let total: usize = counts.map(|count| count.parse::<usize>().unwrap()).sum();
        // Three to open the store, two puts, three barriers, and two gets for each link.
        assert_eq!((total, outcome.stderr.as_str()), (8 * ranks + 2 * (ranks - 1), ""));
    }
}

#[test]
fn a_job_starts_across_hosts_on_the_interface_that_is_named() {
    job(4).hosts(2).env("SATEEN_INTERFACE", "eth1").run(|| {
        cut_off("10.77.0.2");
        relay();
        let job = sateen::Job::init().unwrap();
        assert!(REQUESTS.load(Relaxed) <= 12);
        assert_eq!(job.all_gather(&[job.rank()]).unwrap(), [0, 1, 2, 3]);
        job.finalize().unwrap();
    });
}

/// Each rank reads all that passes through its own host's interfaces.
#[test]
fn the_secret_never_crosses_the_network() {
    use rustix::net::{self, AddressFamily, RecvFlags, SocketType, eth};
    job(4).hosts(4).env("SATEEN_PROVIDER", "tcp").run(|| {
        let tap = net::socket(AddressFamily::PACKET, SocketType::DGRAM, Some(eth::ALL)).unwrap();
        let (mut launcher, mut first) = (join(Duration::MAX), None);
        let keep_first = |all: &[u8]| _ = first.get_or_insert(all[..24].to_vec());
        let job = testkit::rank::job_through(&mut *launcher, keep_first);
        job.unwrap().finalize().unwrap();
        let (mut seen, mut packet) = (Vec::new(), vec![0; 1 << 16]);
        while let Ok((bytes, _)) = net::recv(&tap, &mut packet[..], RecvFlags::DONTWAIT) {
            seen.extend_from_slice(&packet[..bytes]);
        }
        // The secret's two halves, and then the job's public number.
        let is_seen = |word: &[u8]| seen.windows(8).any(|it| it == word);
        assert!(first.unwrap().chunks(8).map(is_seen).eq([false, false, true]));
    });
}

/// Makes this rank's host send what is meant for `address` to no one.
fn cut_off(address: &str) {
    let entry = ["neighbour", "replace", address, "lladdr", "02:00:00:00:00:01", "dev", "eth0"];
    finish(command("ip").args(entry)).success();
}

#[test]
fn a_link_that_cannot_be_made_leaves_the_launcher_and_one_warning() {
    let outcome = job(6).hosts(2).run(|| {
        cut_off("10.77.0.2");
        let mut launcher = join(Duration::from_secs(12));
        [3, 700].into_iter().for_each(|length| gather(&mut *launcher, length));
    });
    let Some(outcome) = outcome else { return };
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
    assert!(outcome.stderr.contains("rank 2 cannot connect to rank 3"), "{outcome}");
}

#[test]
fn a_parent_that_the_store_answers_late_keeps_its_links() {
    let outcome = job(2).run(|| {
        let is_parent = std::env::var("PMI_RANK").unwrap() == "0";
        relay_after(move |request| {
            if is_parent && request.starts_with("cmd=get ") {
                std::thread::sleep(Duration::from_secs(3));
            }
        });
        gather(&mut *bootstrap::from_environment(Duration::from_secs(8)).unwrap(), 8);
    });
    if let Some(outcome) = outcome {
        assert_eq!(outcome.stderr, "");
    }
}

#[test]
fn a_death_while_the_links_are_tried_is_not_blamed_on_the_network() {
    let outcome = job(2).keep_going().outcome(|| {
        let (is_child, mut barriers) = (std::env::var("PMI_RANK").unwrap() == "1", 0);
        relay_after(move |line| {
            barriers += usize::from(line.contains("barrier_out"));
            if is_child && barriers == 3 {
                std::process::exit(0);
            }
        });
        let mut launcher = bootstrap::from_environment(Duration::from_secs(8)).unwrap();
        println!("named {:?}", launcher.all_gather(&[1]).unwrap_err().peer());
    });
    let Some(outcome) = outcome else { return };
    assert!(outcome.stdout.contains("named Some(1)"), "{outcome}");
    assert!(!outcome.stderr.contains("cannot connect"), "{outcome}");
}

#[test]
fn every_rank_names_the_one_that_left() {
    for leaver in [0, 2, 5] {
        job(7).run(|| {
            let mut launcher = join(Duration::MAX);
            gather(&mut *launcher, 8);
            if launcher.rank() != leaver {
                assert_eq!(launcher.all_gather(&[1; 100_000]).unwrap_err().peer(), Some(leaver));
            }
        });
    }
}

#[test]
fn every_rank_hears_of_a_different_length() {
    job(5).run(|| {
        let mut launcher = join(Duration::MAX);
        let mine = vec![0; if launcher.rank() == 3 { 9 } else { 8 }];
        let error = launcher.all_gather(&mine).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Mismatch);
        assert!(error.to_string().contains("rank 3 sent 9 bytes"), "{error}");
    });
}

#[test]
fn a_rank_that_stalls_is_not_awaited_beyond_the_deadline() {
    job(4).run(|| {
        let mut launcher = join(Duration::from_secs(4));
        gather(&mut *launcher, 8);
        if launcher.rank() == 3 {
            return std::thread::sleep(Duration::from_secs(6));
        }
        let error = launcher.all_gather(&[1]).unwrap_err();
        assert!(error.to_string().contains("SATEEN_JOIN_SECONDS"), "{error}");
    });
}
