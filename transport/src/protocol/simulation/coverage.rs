//! Counts of what schedules came across, so that a test can tell that they reach the hard cases.

macro_rules! scenarios {
    ($($scenario:ident)+) => {
        #[derive(Clone, Copy, Debug)]
        pub(super) enum Scenario { $($scenario),+ }

        pub(super) const SCENARIOS: &[Scenario] = &[$(Scenario::$scenario),+];
    };
}

scenarios! {
    Event Operation PartOfOperation
    RequestOvertook ReplyOvertook SharedPacket CreditSpent Pipelined
    ListSent ListFragmented ListUsed ListEvicted ListSliced
    NativeWrite NativeRead Pooled ProviderAtomic ProviderBusy ProviderFull BufferRefused
    FenceHeldBack SignalHeldBack ProbeAfterFence CounterFetched
    MessageFragmented MessageBorrowed TailSent Flush FetchRefused FlushRefused
    Kill LinkCut NoMemory PacketLost NativeFailed EndpointClosed OperationFailed FlushFailed
}

pub(super) struct Coverage(pub(super) [u64; SCENARIOS.len()]);

impl Coverage {
    pub(super) fn new() -> Self {
        Self([0; SCENARIOS.len()])
    }

    pub(super) fn note(&mut self, scenario: Scenario) {
        self.note_if(true, scenario);
    }

    pub(super) fn note_if(&mut self, seen: bool, scenario: Scenario) {
        self.0[scenario as usize] += u64::from(seen);
    }
}
