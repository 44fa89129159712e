//! Chooses the [`Tactic`] of each call. No choice changes a result.
//!
//! | Module | Job |
//! |---|---|
//! | [`work`] | What a choice depends on |
//! | [`guess`], [`pacing`] | The first choice, from thresholds and the CPU's profile |
//! | [`rivals`] | The other tactics that are worth timing |
//! | [`trial`] | Times those against the best so far, on the caller's own calls |
//! | [`records`] | Keeps each thread's trials, by the kind of work |

mod guess;
mod pacing;
mod records;
mod rivals;
mod trial;
mod work;

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::Instant;

use super::functions::Functions;
use super::shortcut;
use super::tactic::Tactic;
use crate::layout::{Layout, Role, Schedule, Shortcut, Way};
use guess::may_reorder;
use trial::{Part, Trial};
use work::{Work, stride};

/// How many tactics [`force_tactic`] knows.
pub const TACTICS: u8 = Tactic::COUNT as u8;

/// The number of a tactic, or of none.
static FORCED: AtomicU8 = AtomicU8::new(u8::MAX);

/// For tests: from now on every choice in every thread is the tactic of this number, below
/// [`TACTICS`], or else is free again. A layout that has kept a tactic makes no further choice.
pub fn force_tactic(number: Option<u8>) {
    FORCED.store(number.unwrap_or(u8::MAX), Relaxed);
}

/// The layouts of a call's target and source, or `None` for packed data.
type Ends<'a> = [Option<&'a Layout>; 2];

/// The schedule of `guide`, if it has one by now that both ends can follow.
#[inline(always)]
pub(super) fn schedule<'a>(guide: &'a Layout, ends: Ends<'_>) -> Option<&'a Schedule> {
    may_follow(guide, ends).then(|| guide.reordered())?
}

#[inline(always)]
fn may_follow(guide: &Layout, ends: Ends<'_>) -> bool {
    may_reorder(guide) && ends.iter().flatten().all(|end| end.shares_list(guide))
}

/// How to run one call.
pub(super) struct Choice {
    pub tactic: Tactic,
    /// The function that does all of the call by that tactic, and that the layout now remembers.
    pub shortcut: Option<Shortcut>,
    /// If the call is timed: the kind of its work, and when it began.
    started: Option<(u64, Instant)>,
}

impl Choice {
    /// For `bytes` of two ends whose blocks have the lengths of those in `guide`.
    #[inline(always)]
    pub fn of(functions: &'static Functions, guide: &Layout, ends: Ends<'_>, bytes: usize) -> Self {
        let role = role(functions, ends).filter(|_| bytes == guide.bytes());
        match role.and_then(|role| Tactic::numbered(guide.memo().tactic(role)?)) {
            Some(tactic) => Self { tactic, shortcut: None, started: None },
            None => Self::anew(functions, guide, ends, bytes),
        }
    }

    #[inline(always)]
    fn anew(functions: &'static Functions, guide: &Layout, ends: Ends<'_>, bytes: usize) -> Self {
        let has_schedule = bytes == guide.bytes() && schedule(guide, ends).is_some();
        let work =
            &Work { functions, guide, target: ends[0], source: ends[1], bytes, has_schedule };
        let tactic = match Tactic::numbered(FORCED.load(Relaxed)) {
            None if work.can_be_timed() => return Self::by_trial(work),
            None => guess::first(work),
            Some(forced) => forced,
        };
        Self::for_good(work, tactic)
    }

    #[inline(never)]
    fn by_trial(work: &Work<'_>) -> Self {
        let (kind, part) = (work.kind(), Part { bytes: work.bytes, whole: work.guide.bytes() });
        let ((tactic, is_timed), is_final) = records::with(kind, |record| {
            let trial = record.get_or_insert_with(|| Trial::new(guess::first(work)));
            (trial.next_call(part, |best, from| rivals::next(work, best, from)), trial.is_final())
        });
        // An operation with few tactics must not speak for the others.
        match is_final && work.functions.is_tuned {
            true => Self::for_good(work, tactic),
            false => {
                Self { tactic, shortcut: None, started: is_timed.then(|| (kind, Instant::now())) }
            }
        }
    }

    /// Has the layout keep `tactic`, since its calls are too short to choose each time.
    #[inline(always)]
    fn for_good(work: &Work<'_>, tactic: Tactic) -> Self {
        let &Work { functions, guide, target, source, .. } = work;
        let awaits_schedule = may_follow(guide, [target, source]) && guide.memo().awaits_schedule();
        let shortcut = match (role(functions, [target, source]), target) {
            _ if work.bytes != guide.bytes() || awaits_schedule => None,
            (Some(role), _) => {
                guide.memo().set_tactic(role, tactic.number());
                None
            }
            _ if functions.reads_target => None,
            (None, None) => shortcut::find(guide, Way::Pack, tactic),
            (None, Some(_)) if source.is_none() => shortcut::find(guide, Way::Unpack, tactic),
            (None, Some(_)) => None,
        };
        Self { tactic, shortcut, started: None }
    }

    /// The call has moved `bytes` of `guide`.
    #[inline(always)]
    pub fn finish(self, guide: &Layout, bytes: usize) {
        if let Some((kind, started)) = self.started {
            report(kind, started, Part { bytes, whole: guide.bytes() });
        }
    }
}

#[inline(never)]
fn report(kind: u64, started: Instant, part: Part) {
    let nanoseconds = started.elapsed().as_nanos() as f32;
    records::with(kind, |record| record.as_mut().map(|it| it.took(nanoseconds, part)));
}

/// What the target's layout keeps a tactic for. Packs and unpacks have shortcuts instead.
#[inline(always)]
fn role(functions: &Functions, ends: Ends<'_>) -> Option<Role> {
    match (ends, functions.reads_target) {
        ([Some(_), None], true) => Some(Role::CombinesPacked),
        ([Some(target), Some(source)], combines) if stride(target) == stride(source) => {
            Some(if combines { Role::CombinesLike } else { Role::CopiesLike })
        }
        _ => None,
    }
}
