//! The agreement that a collective begins with. Short data ride in its messages, and need no others.

use sateen_transport::message::{Data, Destination, Flow, Messenger};
use sateen_transport::{Error, ErrorKind, Result};

use super::call::{Call, Kind};
use super::queue::{Pace, block_on};
use super::rank_group::RankGroup;
use super::run::Run;
use super::schedule::{Merge, Towards};
use super::state::State;

/// What rides in an agreement. It begins and ends in [`State::held`].
pub(super) trait Cargo {
    /// Merges `second` into `first`.
    fn merge(&self, first: &mut Vec<u8>, second: &[u8]) -> Result<()>;

    /// Moves the part of `held` that goes `towards` a peer to `outgoing`, unless all is sent and kept.
    #[inline]
    fn split(&self, _held: &mut Vec<u8>, _outgoing: &mut Vec<u8>, _towards: &Towards) -> bool {
        false
    }

    /// Takes in the `finished` result.
    #[inline]
    fn adopt(&self, held: &mut Vec<u8>, finished: &mut Vec<u8>) {
        std::mem::swap(held, finished);
    }
}

impl<F: Fn(&mut Vec<u8>, &[u8]) -> Result<()>> Cargo for F {
    #[inline]
    fn merge(&self, first: &mut Vec<u8>, second: &[u8]) -> Result<()> {
        self(first, second)
    }
}

/// The cargo whose contributions follow each other.
pub(super) fn joined(first: &mut Vec<u8>, second: &[u8]) -> Result<()> {
    first.extend_from_slice(second);
    Ok(())
}

/// Who takes part.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Among {
    Team,
    /// The members of each host by themselves, which is the schedule less its steps between hosts.
    Host,
}

impl<M: Messenger> Run<'_, M> {
    /// An agreement with no cargo.
    #[inline]
    pub(super) async fn agree(&mut self) {
        self.agree_on(Among::Team, &[], &joined).await;
    }

    /// The same, which two members leave to their first step.
    #[inline]
    pub(super) async fn agree_unless_two(&mut self) {
        if self.group.size() != 2 {
            self.agree().await;
        }
    }

    /// An agreement to which this rank contributes `mine`.
    #[inline]
    pub(super) async fn agree_on(&mut self, among: Among, mine: &[u8], cargo: &impl Cargo) {
        self.state.held.clear();
        self.state.held.extend_from_slice(mine);
        self.agree_on_held(among, cargo).await;
    }

    #[inline]
    pub(super) async fn agree_on_held(&mut self, among: Among, cargo: &impl Cargo) {
        let group = self.group;
        let flow = if self.call.kind == Kind::Finalize { Flow::Confirmed } else { Flow::Eager };
        let host = |rank| group.placement.place(rank).0;
        for step in group
            .steps
            .iter()
            .filter(|it| among == Among::Team || host(it.peer) == host(group.rank))
        {
            if let Some(failure) = &self.failure {
                self.pass_on(
                    step.peer,
                    failure.clone(),
                    [step.towards.is_some(), step.merge.is_some()],
                );
                self.complete_step().await;
                continue;
            }
            if let Some(towards) = &step.towards {
                let State { held, outgoing, .. } = &mut *self.state;
                let body = if cargo.split(held, outgoing, towards) { outgoing } else { held };
                let (data, bytes) = (Data::Run(body.as_ptr()), body.len());
                // SAFETY: the scratch buffers are left alone until the step is complete.
                unsafe { self.send(step.peer, data, bytes, flow) };
            }
            if step.merge.is_some() {
                let incoming = Destination::Vector(&raw mut self.state.incoming);
                // SAFETY: as above.
                unsafe { self.receive(step.peer, incoming, 0) };
            }
            self.complete_step().await;
            let State { held, incoming, .. } = &mut *self.state;
            let merged = match step.merge.filter(|_| self.failure.is_none()) {
                Some(Merge::Append) => cargo.merge(held, incoming),
                Some(Merge::Prepend) => {
                    std::mem::swap(held, incoming);
                    cargo.merge(held, incoming)
                }
                Some(Merge::Adopt) => {
                    cargo.adopt(held, incoming);
                    Ok(())
                }
                None => Ok(()),
            };
            merged.unwrap_or_else(|error| self.poison(error));
        }
        self.is_agreed = true;
    }

    /// Whether the agreement has succeeded, and left so many bytes.
    #[inline]
    pub(super) fn holds(&mut self, bytes: usize) -> bool {
        if self.is_sound() && self.state.held.len() != bytes {
            let message = format_args!(
                "a collective gave {} bytes where {bytes} were due",
                self.state.held.len()
            );
            self.poison(Error::new(ErrorKind::Protocol, message));
        }
        self.is_sound()
    }
}

impl<M: Messenger> RankGroup<M> {
    /// A blocking collective. An error in place of its call and arguments fails it on every member.
    #[inline(always)]
    pub(super) fn blocking<A>(
        &self,
        kind: Kind,
        arguments: Result<(Call, A)>,
        schedule: impl AsyncFnOnce(&mut Run<'_, M>, A),
    ) -> Result<()> {
        // Before the lock, which a fork may have caught held.
        self.runtime.check_open()?;
        let mut queue = sateen_transport::locked(&self.queue);
        if !queue.is_empty() {
            queue.finish_or_poison();
        }
        let state = queue.state.get_or_insert_default();
        match arguments {
            Ok((call, arguments)) if state.poison.is_none() => {
                let mut run = Run::new(self, state, call, None);
                block_on(schedule(&mut run, arguments));
                run.end()
            }
            arguments => Err(block_on(Box::pin(self.decline(state, None, kind, arguments.err())))),
        }
    }

    /// This rank's part in a collective if it has a `refusal`, or the team is poisoned.
    #[cold]
    pub(super) async fn decline(
        &self,
        state: &mut State,
        pace: Option<&Pace>,
        kind: Kind,
        refusal: Option<Error>,
    ) -> Error {
        if let (Some(refusal), None) = (refusal, &state.poison) {
            let mut run = Run::new(self, state, Call::new(kind, 0, 0), pace);
            run.failure =
                Some(refusal.clone().during(format_args!("rank {} refused it", self.rank)));
            run.agree().await;
            // In a set-up, the failure that has poisoned the team may be why this rank failed.
            if kind != Kind::SetUp || state.poison.is_none() {
                return kind.named(refusal);
            }
        }
        kind.named(
            state
                .poison
                .clone()
                .unwrap_or_else(|| Error::new(ErrorKind::Poisoned, "the team is poisoned")),
        )
    }
}
