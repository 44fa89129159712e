//! Requests and replies in lock step on the launcher's socket, each within a deadline.

use std::fmt::Display;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustix::event::PollFlags;
use rustix::io::Errno;
use rustix::net::{RecvFlags, recv};

use crate::bootstrap::absent_ranks;
use crate::bootstrap::deadline::Deadline;
use crate::bootstrap::pmi_line::field;
use crate::{Error, ErrorKind, Result};

/// Far above any server's; it stops a socket that is not a launcher's from filling the memory.
const MAX_REPLY: usize = 64 << 10;
/// The most of a reply that an error quotes.
const QUOTED_CHARACTERS: usize = 200;

pub(super) struct Connection<'a> {
    socket: BorrowedFd<'a>,
    received: Vec<u8>,
    pub(super) timeout: Duration,
}

impl<'a> Connection<'a> {
    pub(super) fn new(socket: BorrowedFd<'a>, timeout: Duration) -> Self {
        Self { socket, received: Vec::new(), timeout }
    }

    /// Sends one command and returns the reply, which must be a successful `expected`.
    pub(super) fn ask(&mut self, request: impl Display, expected: &str) -> Result<String> {
        let deadline = Deadline::after(self.timeout);
        let line = format!("cmd={request}\n");
        deadline.send_all(self.socket, line.as_bytes()).map_err(|cause| self.explain(cause))?;
        let end = loop {
            match self.received.iter().position(|&byte| byte == b'\n') {
                Some(end) => break end,
                None if self.received.len() > MAX_REPLY => {
                    return Err(lost("it sent a line with no end"));
                }
                None => self.receive_more(deadline)?,
            }
        };
        let reply = String::from_utf8_lossy(&self.take(end + 1)).into_owned();
        if let Some(rank) = field(&reply, "exited").and_then(|rank| rank.parse().ok()) {
            return Err(Error::peer_failed(rank, "it exited before the job had started"));
        }
        let failed = field(&reply, "rc").is_some_and(|code| code.parse() != Ok(0));
        if failed || field(&reply, "cmd") != Some(expected) {
            return Err(unexpected(&reply));
        }
        Ok(reply)
    }

    /// The raw bytes that follow a reply.
    pub(super) fn receive_exactly(&mut self, bytes: usize) -> Result<Vec<u8>> {
        let deadline = Deadline::after(self.timeout);
        while self.received.len() < bytes {
            self.receive_more(deadline)?;
        }
        Ok(self.take(bytes))
    }

    fn take(&mut self, bytes: usize) -> Vec<u8> {
        let rest = self.received.split_off(bytes);
        std::mem::replace(&mut self.received, rest)
    }

    fn receive_more(&mut self, deadline: Deadline) -> Result<()> {
        deadline.wait(self.socket, PollFlags::IN).map_err(|cause| self.explain(cause))?;
        let mut chunk = [0; 16384];
        match recv(self.socket, &mut chunk, RecvFlags::DONTWAIT) {
            Ok((0, _)) => return Err(lost("it hung up")),
            Ok((count, _)) => self.received.extend_from_slice(&chunk[..count]),
            Err(Errno::INTR | Errno::AGAIN) => {}
            Err(cause) => return Err(lost(cause)),
        }
        Ok(())
    }

    fn explain(&self, cause: Errno) -> Error {
        if cause == Errno::TIME { absent_ranks(self.timeout) } else { lost(cause) }
    }
}

pub(super) fn required<'a>(reply: &'a str, key: &str) -> Result<&'a str> {
    field(reply, key).ok_or_else(|| unexpected(reply))
}

/// The error quotes no value, since one of them holds the job's secret.
pub(super) fn unexpected(reply: &str) -> Error {
    let hide = |word| if str::starts_with(word, "value=") { "value=…" } else { word };
    let words: Vec<_> = reply.split_ascii_whitespace().map(hide).collect();
    let quote = words.join(" ");
    Error::new(
        ErrorKind::Launcher,
        format_args!("the launcher answered `{quote:.QUOTED_CHARACTERS$}`"),
    )
}

pub(super) fn lost(cause: impl Display) -> Error {
    Error::new(ErrorKind::Launcher, format_args!("lost the connection to the launcher: {cause}"))
}
