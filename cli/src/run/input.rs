//! Gives the launcher's standard input to rank 0.

use std::io::{self, IsTerminal, PipeWriter};
use std::process::Stdio;
use std::time::Duration;

/// Copies from the terminal, which the ranks cannot read: they are not its foreground group.
pub struct Relay(PipeWriter);

pub fn for_first_rank() -> io::Result<(Stdio, Option<Relay>)> {
    if !io::stdin().is_terminal() {
        return Ok((Stdio::inherit(), None));
    }
    let (reader, writer) = io::pipe()?;
    Ok((reader.into(), Some(Relay(writer))))
}

impl Relay {
    pub fn start(mut self) -> io::Result<()> {
        let relay = move || {
            // With SIGTTIN blocked, a read in the background fails and does not stop the job.
            let in_background = |cause: io::Error| cause.raw_os_error() == Some(libc::EIO);
            while io::copy(&mut io::stdin(), &mut self.0).is_err_and(in_background) {
                std::thread::sleep(Duration::from_millis(200));
            }
        };
        std::thread::Builder::new().name("input".into()).spawn(relay).map(drop)
    }
}
