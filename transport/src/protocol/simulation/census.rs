//! Counts of what schedules came across, so that a test can tell that they reach the hard cases.

macro_rules! sights {
    ($($sight:ident)+) => {
        #[derive(Clone, Copy, Debug)]
        pub(super) enum Sight { $($sight),+ }

        pub(super) const SIGHTS: &[Sight] = &[$(Sight::$sight),+];
    };
}

sights! {
    Event Operation PartOfOperation
    RequestOvertook ReplyOvertook SharedMessage CreditSpent
    ListSent ListInPieces ListUsed ListEvicted ListSliced
    NativeWrite NativeRead Pooled ProviderAtomic ProviderBusy ProviderFull BufferRefused
    FenceHeldBack SignalHeldBack ProbeAfterFence CounterFetched
    LetterInPieces LetterLent TailSent Flush FetchRefused FlushRefused
    Kill LinkCut NoMemory MessageLost NativeFailed PortClosed OperationFailed FlushFailed
}

pub(super) struct Census(pub(super) [u64; SIGHTS.len()]);

impl Census {
    pub(super) fn new() -> Self {
        Self([0; SIGHTS.len()])
    }

    pub(super) fn note(&mut self, sight: Sight) {
        self.note_if(true, sight);
    }

    pub(super) fn note_if(&mut self, seen: bool, sight: Sight) {
        self.0[sight as usize] += u64::from(seen);
    }
}
