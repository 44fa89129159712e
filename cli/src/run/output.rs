//! Forwards the ranks' output by whole lines.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

/// A longer line goes out in pieces, which bounds the memory held for a rank.
const MAX_LINE: usize = 1 << 20;
/// How long processes that a rank left behind, such as a `tee`, get to finish their output.
const LINGER: Duration = Duration::from_secs(1);

/// One pipe from a rank.
pub struct Source {
    pipe: Option<OwnedFd>,
    is_stderr: bool,
    held: Vec<u8>,
}

impl Source {
    pub fn stdout(pipe: impl Into<OwnedFd>) -> Self {
        Self { pipe: Some(pipe.into()), is_stderr: false, held: Vec::new() }
    }

    pub fn stderr(pipe: impl Into<OwnedFd>) -> Self {
        Self { is_stderr: true, ..Self::stdout(pipe) }
    }
}

/// The thread that forwards.
pub struct Forwarder {
    stop: PipeWriter,
    /// Nothing is sent: it disconnects when the thread ends.
    ended: Receiver<()>,
}

impl Forwarder {
    pub fn start(sources: Vec<Source>) -> io::Result<Self> {
        let (stopped, stop) = io::pipe()?;
        let (running, ended) = channel();
        std::thread::Builder::new().name("output".into()).spawn(move || {
            forward(sources, &stopped);
            drop(running);
        })?;
        Ok(Self { stop, ended })
    }

    /// Waits a moment for every pipe to close.
    pub fn linger(&self) {
        let _ = self.ended.recv_timeout(LINGER);
    }

    /// Forwards what the pipes still hold, however slow the reader is.
    pub fn finish(self) {
        drop(self.stop);
        let _ = self.ended.recv();
    }
}

fn forward(mut sources: Vec<Source>, stopped: &PipeReader) {
    let (stdout, stderr) = (io::stdout(), io::stderr());
    let mut sinks = [stdout.as_fd(), stderr.as_fd()].map(|fd| Sink { fd, unfinished_line: None });
    // As much as a pipe holds, so that one read empties it.
    let mut chunk = vec![0; (16 * rustix::param::page_size()).max(1 << 16)];
    while let Some((ready, last_round)) = wait(&sources, stopped) {
        for (index, source) in sources.iter_mut().enumerate() {
            let Some(pipe) = &source.pipe else { continue };
            let count = match ready[index] {
                true => {
                    rustix::io::retry_on_intr(|| rustix::io::read(pipe, &mut chunk)).unwrap_or(0)
                }
                false if last_round => 0,
                false => continue,
            };
            source.held.extend_from_slice(&chunk[..count]);
            let closing = count == 0 || last_round;
            let sendable = match chunk[..count].iter().rposition(|&byte| byte == b'\n') {
                _ if closing => source.held.len(),
                Some(newline) => source.held.len() - count + newline + 1,
                None if source.held.len() >= MAX_LINE => source.held.len(),
                None => continue,
            };
            let sent = sinks[usize::from(source.is_stderr)].send(index, &source.held[..sendable]);
            source.held.drain(..sendable);
            // With the reader gone, closing the pipe tells the rank as a shell's pipeline would.
            if closing || sent.is_err() {
                source.pipe = None;
            }
        }
    }
}

/// Which sources are readable, and whether to stop after reading them. `None` once all are closed.
fn wait(sources: &[Source], stopped: &PipeReader) -> Option<(Vec<bool>, bool)> {
    let pipes = sources.iter().filter_map(|source| source.pipe.as_ref().map(AsFd::as_fd));
    let watched = [stopped.as_fd()].into_iter().chain(pipes);
    let mut polled: Vec<_> =
        watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    if polled.len() == 1 {
        return None;
    }
    rustix::io::retry_on_intr(|| poll(&mut polled, None)).ok()?;
    let mut events = polled.iter().map(|fd| !fd.revents().is_empty());
    let last_round = events.next()?;
    let ready = sources.iter().map(|source| source.pipe.is_some() && events.next() == Some(true));
    Some((ready.collect(), last_round))
}

struct Sink<'a> {
    fd: BorrowedFd<'a>,
    /// The source whose last output lacked a newline.
    unfinished_line: Option<usize>,
}

impl Sink<'_> {
    fn send(&mut self, source: usize, bytes: &[u8]) -> Result<(), Errno> {
        let Some(&last) = bytes.last() else { return Ok(()) };
        if self.unfinished_line.is_some_and(|other| other != source) {
            self.write_all(b"\n")?;
        }
        self.unfinished_line = (last != b'\n').then_some(source);
        self.write_all(bytes)
    }

    fn write_all(&self, mut bytes: &[u8]) -> Result<(), Errno> {
        while !bytes.is_empty() {
            match rustix::io::write(self.fd, bytes) {
                Ok(count) => bytes = &bytes[count..],
                Err(Errno::INTR | Errno::AGAIN) => {
                    let _ = poll(&mut [PollFd::new(&self.fd, PollFlags::OUT)], None);
                }
                Err(cause) => return Err(cause),
            }
        }
        Ok(())
    }
}
