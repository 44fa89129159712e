//! How the worker of a dropped context ends: its operations finish, its targets forget its channels,
//! and it closes its links.

use super::WorkerState;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Retirement {
    Flushing,
    Closing,
    Done,
}

impl WorkerState {
    /// Begins its end, which turns of progress then bring about.
    pub(crate) fn retire(&mut self) {
        self.retirement = Some(Retirement::Flushing);
        self.confirm_all();
        self.advance_retirement();
    }

    /// Whether nothing is left of it but its counters.
    pub(crate) fn is_retired(&self) -> bool {
        self.retirement == Some(Retirement::Done)
    }

    #[cold]
    pub(super) fn advance_retirement(&mut self) {
        while !self.is_retired()
            && self
                .channels
                .iter()
                .all(|it| it.initiator.is_quiet() || it.initiator.check().is_err())
        {
            if self.retirement == Some(Retirement::Closing) {
                self.retirement = Some(Retirement::Done);
                return self.close();
            }
            self.retirement = Some(Retirement::Closing);
            for channel in self.channels() {
                self.with_initiator(channel, |initiator, io| initiator.close(io));
            }
        }
    }

    /// For each round of maintenance: no caller is left to find that a target is dead.
    pub(super) fn review_retirement(&mut self) {
        for channel in self.channels.iter_mut().filter(|it| !it.initiator.is_quiet()) {
            if let Err(death) = self.peer_table.check_alive(channel.rank) {
                channel.initiator.fail(death);
            }
        }
        self.advance_retirement();
    }
}
