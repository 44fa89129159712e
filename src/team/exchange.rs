//! The one exchange under every collective, which differ in how they merge two contributions.
//!
//! A failure travels in place of the data, so every living member hears of it and none hangs.

use std::fmt;

use sateen_datatype::{Op, Primitive};
use sateen_transport::{Error, ErrorKind, Message, MessageHeader, Result, host, locked, refuse};

use super::rank_group::{FOUNDING, Messenger, RankGroup};
use super::schedule::Step;

/// The memory of a longer message is not kept for the next collective.
const KEPT_BYTES: usize = 1 << 20;

/// What members must agree on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct CollectiveCall {
    pub(super) kind: u64,
    pub(super) bytes: u64,
    /// The root, or the type and operation.
    pub(super) detail: u64,
}

const NAMES: [&str; 7] =
    ["barrier", "broadcast", "all-gather", "all-reduce", "finalize", "set-up", "free"];
pub(super) const BARRIER: u64 = 0;
pub(super) const BROADCAST: u64 = 1;
pub(super) const ALL_GATHER: u64 = 2;
pub(super) const ALL_REDUCE: u64 = 3;
pub(super) const FINALIZE: u64 = 4;
/// The collectives that make teams, windows and forests.
pub(super) const SET_UP: u64 = 5;
pub(super) const FREE: u64 = 6;

impl CollectiveCall {
    fn name(&self) -> &'static str {
        NAMES.get(self.kind as usize).unwrap_or(&"an unknown call")
    }
}

impl fmt::Display for CollectiveCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, Self { bytes, detail, .. }) = (self.name(), *self);
        match (self.kind, Primitive::from_code((detail >> 8) as u8), Op::from_code(detail as u8)) {
            (BROADCAST, ..) => write!(f, "{name} of {bytes} bytes from rank {detail}"),
            (ALL_GATHER, ..) => write!(f, "{name} of {bytes} bytes"),
            (ALL_REDUCE, Some(primitive), Some(op)) => {
                write!(f, "{name} of {bytes} bytes of {primitive} by {op}")
            }
            (FREE, ..) => write!(f, "{name} of window {detail:#x}"),
            _ => f.write_str(name),
        }
    }
}

/// Who takes part.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Among {
    Team,
    /// The members of each host by themselves, which is the schedule less its steps between hosts.
    Host,
}

type Merge<'a> = &'a dyn Fn(&mut Vec<u8>, &[u8]);

impl<P: Messenger> RankGroup<P> {
    /// Runs this rank's schedule. `merge(first, second)` merges `second` into `first`.
    pub(super) fn exchange(
        &self,
        among: Among,
        call: CollectiveCall,
        mine: Result<Vec<u8>>,
        merge: Merge<'_>,
    ) -> Result<Vec<u8>> {
        let refusal = mine.as_ref().err().cloned();
        let held =
            mine.map_err(|error| error.during(format_args!("rank {} refused it", self.rank)));
        // Before the lock, which a fork may have caught held.
        self.runtime.check_open()?;
        let schedule = locked(&self.schedule);
        self.runtime.count_collective(call.bytes as usize);
        let held = match self.death.get() {
            Some(death) => Err(death.clone()),
            None => self.follow((&schedule, among), call, held, merge),
        };
        let named =
            |error: Error| if call.kind < FINALIZE { error.during(call.name()) } else { error };
        refusal.map_or(held, Err).map_err(named)
    }

    fn follow(
        &self,
        (schedule, among): (&[Step], Among),
        call: CollectiveCall,
        mut held: Result<Vec<u8>>,
        merge: Merge<'_>,
    ) -> Result<Vec<u8>> {
        let (runtime, tag, ranks) = (&self.runtime, self.tag, &*self.world_ranks);
        let send = |peer: usize, held: &Result<Vec<u8>>| {
            let error_text = held.as_ref().err().map(Error::to_string).unwrap_or_default();
            let body = held.as_deref().unwrap_or(error_text.as_bytes());
            runtime.send(ranks[peer], (tag, header(call, held)), body, call.kind == FINALIZE)
        };
        let note = |error: &Error| {
            if error.kind() == ErrorKind::PeerFailed {
                runtime.confirm_death(error);
                self.death.get_or_init(|| error.clone());
            }
        };
        let near = |step: &&Step| self.on_host.binary_search(&step.peer()).is_ok();
        for &step in schedule.iter().filter(|step| among == Among::Team || near(step)) {
            match step {
                Step::Send(peer) => {
                    let sent = send(peer, &held).inspect_err(note);
                    held = held.and_then(|held| sent.map(|()| held));
                }
                Step::Append(peer) | Step::Prepend(peer) | Step::Adopt(peer) => {
                    let size = ranks.len();
                    let message = runtime.receive(
                        ranks[peer],
                        tag,
                        &format_args!(
                            "the {call} in a team of {size}{}",
                            sateen_transport::OfTeam(tag)
                        ),
                    );
                    let theirs = message
                        .as_ref()
                        .map_err(Error::clone)
                        .and_then(|message| self.read(call, peer, message))
                        .inspect_err(note);
                    held = held.and_then(|mut ours| {
                        match step {
                            Step::Append(_) => merge(&mut ours, theirs?),
                            Step::Prepend(_) => {
                                let second = std::mem::replace(&mut ours, theirs?.to_vec());
                                merge(&mut ours, &second);
                            }
                            _ => theirs?.clone_into(&mut ours),
                        }
                        Ok(ours)
                    });

                    if let Ok(message) = message
                        && message.body.len() <= KEPT_BYTES
                    {
                        runtime.recycle(message);
                    }
                }
            }
        }
        let readers = || {
            schedule
                .iter()
                .filter_map(|step| if let Step::Send(to) = *step { Some(to) } else { None })
        };
        for peer in readers() {
            let departed = runtime.flush_messages_local(ranks[peer]).inspect_err(note);
            held = held.and_then(|held| departed.map(|()| held));
        }
        // A death can let some members finish this collective. They will wait for this rank in the
        // next one, which it may never call, so it answers that one now. Founders make no next one.
        if let Some(death) = self.death.get().filter(|_| tag & FOUNDING == 0) {
            for peer in readers() {
                // The peer may be the dead one.
                let _ = send(peer, &Err(death.clone()))
                    .and_then(|()| runtime.flush_messages_local(ranks[peer]));
            }
        }
        held
    }

    /// The data in a message from `peer`, or the failure that it tells of.
    fn read<'a>(
        &self,
        call: CollectiveCall,
        peer: usize,
        message: &'a Message,
    ) -> Result<&'a [u8]> {
        let [kind, bytes, detail, status] = message.header;
        if status != 0 {
            let error = Error::new(
                ErrorKind::from_code(status as u8),
                String::from_utf8_lossy(&message.body),
            );
            return Err(error.with_peer((status as usize >> 8).checked_sub(1)));
        }
        let theirs = CollectiveCall { kind, bytes, detail };
        if theirs != call {
            refuse!(Mismatch, "rank {} called {call}, but rank {peer} called {theirs}", self.rank);
        }
        Ok(&message.body)
    }
}

fn header(call: CollectiveCall, held: &Result<Vec<u8>>) -> MessageHeader {
    let status = |error: &Error| {
        u64::from(error.kind().code()) | error.peer().map_or(0, |peer| peer as u64 + 1) << 8
    };
    [call.kind, call.bytes, call.detail, held.as_ref().err().map_or(0, status)]
}

/// Refuses a result of `bytes` whose copies on the way would exhaust memory and abort the process.
pub(super) fn require_room(bytes: usize) -> Result<()> {
    const COPIES: u128 = 4;
    if let Err(limit) = host::check_memory(host::Need::Heap(COPIES * bytes as u128)) {
        refuse!(
            System,
            "{COPIES} copies of {bytes} bytes exceed {limit}; use several smaller calls"
        );
    }
    Ok(())
}

pub(super) fn require_size(result: &[u8], bytes: usize) -> Result<()> {
    if result.len() != bytes {
        refuse!(Protocol, "a collective gave {} bytes where {bytes} were due", result.len());
    }
    Ok(())
}
