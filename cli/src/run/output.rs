//! Forwards the ranks' output by whole lines, and a prompt or a progress bar after a moment.

use std::io::{self, IsTerminal, PipeReader, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};

/// A longer line goes out in pieces, which bounds the memory held for a rank.
const MAX_LINE: usize = 1 << 20;
/// How long processes that a rank left behind, such as a `tee`, get to finish their output.
const LINGER: Duration = Duration::from_secs(1);
/// How long the start of a line waits for its end.
const LINE_DELAY: Duration = Duration::from_millis(100);
/// How long output waits before it breaks into another rank's line.
const INTERRUPT_DELAY: Duration = Duration::from_secs(1);
/// Output that comes in blocks of this size or more is taken to be buffered, and so stops in mid-line.
/// Buffers have 4 KiB or more, and some are written before they are full.
const MIN_BLOCK: usize = 3 << 10;
/// How long a block's last line waits for its end where someone watches, since it may be a prompt.
const BLOCK_DELAY: Duration = Duration::from_secs(2);

/// One pipe from a rank.
pub struct Source {
    pipe: Option<OwnedFd>,
    is_stderr: bool,
    /// What goes before each line.
    tag: String,
    held: Vec<u8>,
    /// Since when some of it has been waiting to go out.
    waiting_since: Option<Instant>,
    /// When a block was last read, unless other output has come since.
    last_block: Option<Instant>,
}

impl Source {
    pub fn stdout(pipe: impl Into<OwnedFd>, tag: &str) -> Self {
        let (held, waiting_since, last_block) = Default::default();
        let (pipe, tag) = (Some(pipe.into()), tag.into());
        Self { pipe, is_stderr: false, tag, held, waiting_since, last_block }
    }

    pub fn stderr(pipe: impl Into<OwnedFd>, tag: &str) -> Self {
        Self { is_stderr: true, ..Self::stdout(pipe, tag) }
    }

    fn read(&mut self, chunk: &mut [u8]) {
        let Some(pipe) = &self.pipe else { return };
        match retry_on_intr(|| rustix::io::read(pipe, &mut *chunk)).unwrap_or(0) {
            0 => self.pipe = None,
            count => {
                self.held.extend_from_slice(&chunk[..count]);
                // A block that the pipe cannot hold comes in pieces, and the last may be short.
                let rest = self.last_block.filter(|read| read.elapsed() < LINE_DELAY);
                self.last_block = (count >= MIN_BLOCK).then(Instant::now).or(rest);
            }
        }
        self.waiting_since.get_or_insert_with(Instant::now);
    }

    /// Gives `sink` what is due. `index` tells this source from the others.
    fn send(&mut self, index: usize, sink: &mut Sink<'_>, last_round: bool) {
        let Some(waited) = self.waiting_since.map(|since| since.elapsed()) else { return };
        let owner = sink.unfinished_line.filter(|_| !sink.is_abandoned);
        let is_forced = last_round || self.held.len() >= MAX_LINE;
        if owner.is_some_and(|owner| owner != index) && waited < INTERRUPT_DELAY && !is_forced {
            return;
        }
        let due = match self.held.iter().rposition(|&byte| byte == b'\n') {
            _ if last_round || self.pipe.is_none() => self.held.len(),
            Some(newline) => newline + 1,
            None if is_forced || owner == Some(index) => self.held.len(),
            None if self.last_block.is_some() && !sink.is_terminal => 0,
            None if self.last_block.is_some() && waited < BLOCK_DELAY => return,
            None if waited < LINE_DELAY => return,
            None => self.held.len(),
        };
        // With the reader gone, closing the pipe tells the rank as a shell's pipeline would.
        if sink.send(index, &self.tag, &self.held[..due]).is_err() {
            self.pipe = None;
        }
        sink.is_abandoned |= self.pipe.is_none() && sink.unfinished_line == Some(index);
        self.held.drain(..due);
        self.waiting_since = (due != 0 && !self.held.is_empty()).then(Instant::now);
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
    let mut sinks = [stdout.as_fd(), stderr.as_fd()].map(Sink::new);
    // As much as a pipe holds, so that one read empties it.
    let mut chunk = vec![0; (16 * rustix::param::page_size()).max(1 << 16)];
    while let Some((ready, last_round)) = wait(&sources, stopped) {
        for (index, source) in sources.iter_mut().enumerate() {
            if ready[index] {
                source.read(&mut chunk);
            }
            if last_round {
                source.pipe = None;
                source.waiting_since.get_or_insert_with(Instant::now);
            }
            source.send(index, &mut sinks[usize::from(source.is_stderr)], last_round);
        }
        if last_round {
            return;
        }
    }
}

/// Which sources are readable, and whether to stop after reading them. `None` once all have ended.
fn wait(sources: &[Source], stopped: &PipeReader) -> Option<(Vec<bool>, bool)> {
    let pipes = sources.iter().filter_map(|source| source.pipe.as_ref().map(AsFd::as_fd));
    let watched = [stopped.as_fd()].into_iter().chain(pipes);
    let mut polled: Vec<_> =
        watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    let has_waiting = sources.iter().any(|source| source.waiting_since.is_some());
    if polled.len() == 1 && !has_waiting {
        return None;
    }
    let timeout = Timespec::try_from(LINE_DELAY / 4).ok().filter(|_| has_waiting);
    retry_on_intr(|| poll(&mut polled, timeout.as_ref())).ok()?;
    let mut events = polled.iter().map(|fd| !fd.revents().is_empty());
    let last_round = events.next()?;
    let ready = sources.iter().map(|source| source.pipe.is_some() && events.next() == Some(true));
    Some((ready.collect(), last_round))
}

struct Sink<'a> {
    fd: BorrowedFd<'a>,
    is_terminal: bool,
    /// The source whose last output lacked a newline.
    unfinished_line: Option<usize>,
    /// That source has ended.
    is_abandoned: bool,
    last_byte: u8,
}

impl<'a> Sink<'a> {
    fn new(fd: BorrowedFd<'a>) -> Self {
        Self {
            fd,
            is_terminal: fd.is_terminal(),
            unfinished_line: None,
            is_abandoned: false,
            last_byte: b'\n',
        }
    }

    fn send(&mut self, source: usize, tag: &str, bytes: &[u8]) -> Result<(), Errno> {
        let Some(&last) = bytes.last() else { return Ok(()) };
        if self.unfinished_line.is_some_and(|other| other != source) {
            self.write_all(b"\n")?;
            self.last_byte = b'\n';
        }
        (self.unfinished_line, self.is_abandoned) = ((last != b'\n').then_some(source), false);
        if tag.is_empty() {
            self.last_byte = last;
            return self.write_all(bytes);
        }
        let mut tagged = Vec::new();
        for &byte in bytes {
            // A progress bar returns to the start of its line, and would overwrite the tag.
            if self.last_byte == b'\n' || self.last_byte == b'\r' && byte != b'\n' {
                tagged.extend(tag.bytes());
            }
            tagged.push(byte);
            self.last_byte = byte;
        }
        self.write_all(&tagged)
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
