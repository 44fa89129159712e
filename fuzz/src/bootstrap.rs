//! Start-up's parsers. The first byte picks one. Their only sockets are pairs made here.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use bytemuck::Zeroable;
use sateen_transport::bootstrap::Bootstrap;
use sateen_transport::fuzzing::{exchange_addresses, pmi_client};
use sateen_transport::host::Interfaces;

use crate::input::Input;

/// Well within a socket's buffer, so that one thread can play both ends.
const MAX_BYTES: usize = 4096;

pub fn check(bytes: &[u8]) {
    let mut input = Input::new(&bytes[..bytes.len().min(MAX_BYTES)]);
    let (parser, job) = (input.byte(), input.byte());
    let size = 1 + job % 3;
    match parser % 4 {
        0 => check_client((job / 3 % size, size), input),
        1 => check_server(size, input),
        2 => check_exchange((job / 3 % size, size), input),
        _ => check_addresses(size, input),
    }
}

/// The rest of the input is all that the launcher ever says.
fn check_client((rank, size): (usize, usize), input: Input<'_>) {
    let (ours, mut launcher) = UnixStream::pair().unwrap();
    launcher.write_all(input.rest()).unwrap();
    launcher.shutdown(Shutdown::Write).unwrap();
    let Ok(mut client) = pmi_client(ours.as_fd(), (rank, size), Duration::from_secs(60)) else {
        return;
    };
    for mine in [&b"abc"[..], b"d"] {
        let Ok(all) = client.all_gather(mine) else { return };
        assert_eq!(all.len(), size * mine.len());
    }
    _ = client.finish();
}

/// Each line goes to the current rank, but a line of one byte picks the rank and what befalls it.
fn check_server(size: usize, input: Input<'_>) {
    let (mut ranks, ends): (Vec<_>, _) = (0..size).map(|_| UnixStream::pair().unwrap()).unzip();
    ranks.iter().for_each(|socket| socket.set_nonblocking(true).unwrap());
    let (mut server, mut rank) = (sateen_cli::PmiServer::new(ends).unwrap(), 0);
    for line in input.rest().split_inclusive(|&byte| byte == b'\n').take(100) {
        if let [order, b'\n'] = *line {
            rank = usize::from(order) % size;
            match order >> 6 {
                2 => server.rank_exited(rank),
                3 => _ = ranks[rank].shutdown(Shutdown::Write),
                _ => {}
            }
        } else {
            _ = ranks[rank].write_all(line);
        }
        server.serve(rank);
        let mut reply = [0; 2 * MAX_BYTES];
        if let Ok(count @ 1..) = ranks[rank].read(&mut reply) {
            assert!(reply[..count].starts_with(b"cmd="));
        }
        assert!(server.take_aborts().iter().all(|&(aborted, _)| aborted == rank));
    }
}

/// Every rank sends what this one does, and then the input damages what was gathered.
fn check_exchange((rank, size): (usize, usize), mut input: Input<'_>) {
    let mut intact = true;
    let outcome = exchange_addresses((rank, size), &mut |mine| {
        let mut all = mine.repeat(size);
        for _ in 0..input.byte() % 8 {
            input.damage(&mut all);
            intact = false;
        }
        Ok(all)
    });
    outcome.unwrap_or_else(|error| assert!(!intact, "{error}"));
}

/// Each host's list of addresses, from which all must pick theirs. None of them is used.
fn check_addresses(size: usize, mut input: Input<'_>) {
    let mut hosts = vec![Interfaces::zeroed(); size];
    for host in &mut hosts {
        let bytes = input.bytes(size_of::<Interfaces>());
        bytemuck::bytes_of_mut(host)[..bytes.len()].copy_from_slice(bytes);
    }
    hosts.iter().for_each(|host| drop(host.choose(&hosts)));
}
