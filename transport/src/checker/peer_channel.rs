//! A pair of peer channels over real slot buffers and control blocks. Only the protocol messages are
//! mocked.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use loom::sync::{Condvar, Mutex};
use sateen_datatype::{Layout, Primitive};

use super::waking::sleep_until;
use super::{Plain, Subject, is_sabotaged, race};
use crate::peer_channel::{ChannelMessenger, FRAGMENT_BYTES, PeerChannel, PendingSends, RING};
use crate::protocol::CLOSE;
use crate::shared::ControlBlock;
use crate::{ErrorKind, Message, MessageHeader, OperationId, Result};

pub(super) const PEER_CHANNEL: Subject = Subject {
    files: "peer_channel/",
    models: &[overflow_and_close, slot_reuse, long_message, wrapping_message],
    preemptions: [1, 2],
    sites: 12,
    // The fence of a message's wake also orders its stamp before a later bypass.
    redundant: 1,
};

/// What is addressed to one rank.
struct Receiver {
    control_block: ControlBlock,
    messages: Mutex<VecDeque<Message>>,
    arrived: Condvar,
    /// Stands for what a sender packs after waking this rank: the next fragment of a long message.
    fragments: [Plain; 2],
    /// Stands for the place that the first and the last fragment of a message may share.
    first_fragment: Plain,
    /// Whether the next wake follows a fragment that went there.
    wraps: AtomicBool,
    wakes: AtomicUsize,
}

#[derive(Clone)]
struct ModelMessenger(Arc<[Receiver; 2]>);

impl ModelMessenger {
    fn deliver(&self, peer: usize, header: MessageHeader, bytes: &[u8]) {
        self.0[peer]
            .messages
            .lock()
            .unwrap()
            .push_back(Message::copy_of(1 - peer, header, bytes).unwrap());
        self.0[peer].arrived.notify_all();
    }
}

impl ChannelMessenger for ModelMessenger {
    unsafe fn send_message(
        &self,
        peer: usize,
        (_, header): (u64, MessageHeader),
        (start, layout): (*const u8, &Layout),
        _: bool,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the body, and every layout here is contiguous.
        self.deliver(peer, header, unsafe { std::slice::from_raw_parts(start, layout.bytes()) });
        Ok(())
    }

    unsafe fn send_message_borrowed(
        &self,
        _: usize,
        _: (u64, MessageHeader),
        _: (*const u8, &Layout),
        _: &mut Vec<OperationId>,
    ) -> Result<bool> {
        unreachable!("only sends to other hosts borrow their source")
    }

    fn wait_for_borrowed(&self, _: OperationId) -> Result<()> {
        unreachable!("no source is borrowed")
    }

    fn next_message(&self, peer: usize, _: u64, _: &dyn Display) -> Result<Message> {
        let own = &self.0[1 - peer];
        let mut messages = own.messages.lock().unwrap();
        loop {
            match messages.pop_front() {
                Some(message) => return Ok(message),
                None => messages = own.arrived.wait(messages).unwrap(),
            }
        }
    }

    fn keep_memory(&self, _: Message) {}

    fn flush_local(&self, _: usize) -> Result<()> {
        Ok(())
    }

    fn send_close(&self, peer: usize, _: u64, _: bool) -> bool {
        (!std::thread::panicking()).then(|| self.deliver(peer, CLOSE, &[])).is_some()
    }

    fn is_near(&self, _: usize) -> bool {
        true
    }

    #[track_caller]
    fn wake_peer(&self, peer: usize) -> Result<()> {
        let Receiver { control_block, fragments, first_fragment, wraps, wakes, .. } = &self.0[peer];
        if wraps.swap(false, Relaxed) {
            first_fragment.write();
        }
        if !is_sabotaged() {
            control_block.wake();
        }
        let fragment = fragments.get(wakes.fetch_add(1, Relaxed));
        if let Some(fragment) = fragment {
            fragment.write();
        }
        Ok(())
    }

    fn wait_for_peer<T>(
        &self,
        peer: usize,
        _: &dyn Display,
        ready: impl FnMut() -> Option<T>,
    ) -> Result<T> {
        Ok(sleep_until(&self.0[1 - peer].control_block, ready))
    }

    fn spin_for(&self, _: Duration, mut holds: impl FnMut() -> bool) -> bool {
        let held = holds();
        self.0[1].wraps.fetch_and(held, Relaxed);
        held
    }
}

/// Two ends that have taken up each other's slot buffers of two slots, the first's for `bytes`.
fn connected(bytes: usize) -> (ModelMessenger, [PeerChannel<ModelMessenger>; 2]) {
    let messenger = ModelMessenger(Arc::new([(); 2].map(|()| Receiver {
        control_block: ControlBlock::new().unwrap(),
        messages: Mutex::default(),
        arrived: Condvar::new(),
        fragments: Default::default(),
        first_fragment: Plain::default(),
        wraps: AtomicBool::new(false),
        wakes: Default::default(),
    })));
    let [mut first, mut second] = [1, 0].map(|peer| PeerChannel::new(&messenger, peer, 0));
    send(&mut first, 100, bytes);
    receive(&mut second, 100, bytes);
    send(&mut second, 101, 1);
    receive(&mut first, 101, 1);
    (messenger, [first, second])
}

fn send(peer_channel: &mut PeerChannel<ModelMessenger>, number: u8, bytes: usize) {
    let (body, layout) = (vec![number; bytes], Layout::contiguous(Primitive::U8, bytes).unwrap());
    // SAFETY: the layout is exactly the body.
    unsafe { peer_channel.send([number.into(); 3], (body.as_ptr(), &[layout]), None) }.unwrap();
}

fn receive(peer_channel: &mut PeerChannel<ModelMessenger>, number: u8, bytes: usize) {
    let mut pending_sends = PendingSends::new(peer_channel.messenger());
    let mut reader = peer_channel.receive(&mut pending_sends).unwrap();
    assert_eq!(reader.user_header, [number.into(); 3]);
    assert!(reader.whole().unwrap() == vec![number; bytes]);
}

/// The second message is too long for the slot buffer, so it goes as a protocol message, with the
/// offer of another.
fn overflow_and_close() {
    let (messenger, [mut first, mut second]) = connected(8);
    let sender = move || {
        send(&mut first, 1, 8);
        send(&mut first, 2, 9);
        receive(&mut first, 50, 1);
    };
    let receiver = || {
        receive(&mut second, 1, 8);
        receive(&mut second, 2, 9);
        send(&mut second, 50, 1);
        assert_eq!(
            second.receive(&mut PendingSends::new(&messenger)).err().unwrap().kind(),
            ErrorKind::Closed
        );
    };
    race(receiver, sender);
}

/// The reply frees the slot of the first message for the third.
fn slot_reuse() {
    let (_, [mut first, mut second]) = connected(8);
    let ours = Arc::<Plain>::default();
    let slot = Arc::clone(&ours);
    ours.write();
    send(&mut first, 1, 8);
    send(&mut first, 2, 8);
    let sender = || {
        receive(&mut first, 50, 1);
        ours.write();
        send(&mut first, 3, 8);
    };
    race(sender, move || {
        receive(&mut second, 1, 8);
        assert_eq!(slot.read(), 1);
        send(&mut second, 50, 1);
        receive(&mut second, 2, 8);
        receive(&mut second, 3, 8);
    });
}

fn long_message() {
    let (messenger, [mut first, mut second]) = connected(FRAGMENT_BYTES + 1);
    // The first wake was for the protocol message that brought the slot buffer.
    let receiver = move || {
        receive(&mut second, 1, FRAGMENT_BYTES + 1);
        assert_eq!(messenger.0[1].fragments[1].read(), 1);
    };
    race(|| send(&mut first, 1, FRAGMENT_BYTES + 1), receiver);
}

/// The last fragment takes the first one's place if the receiver is done with that, and else its own.
fn wrapping_message() {
    let bytes = RING * FRAGMENT_BYTES + 1;
    let (messenger, [mut first, mut second]) = connected(bytes);
    let mut body = vec![1; bytes];
    body[bytes - 1] = 2;
    let (mut pending_sends, parts) =
        (PendingSends::new(&messenger), vec![Layout::contiguous(Primitive::U8, bytes).unwrap()]);
    // SAFETY: the layout is exactly the body, and both outlive the pending send.
    unsafe { first.send([1; 3], (body.as_ptr(), &parts), Some(&mut pending_sends)) }.unwrap();
    messenger.0[1].wraps.store(true, Relaxed);
    let receiver = || {
        let mut pending_sends = PendingSends::new(&messenger);
        let mut reader = second.receive(&mut pending_sends).unwrap();
        while let Some((fragment, at)) = reader.next_fragment().unwrap() {
            assert_eq!(fragment[0], if at + 1 < bytes { 1 } else { 2 });
            if at == 0 {
                messenger.0[1].first_fragment.read();
            }
        }
    };
    let sender = move || {
        pending_sends.wait_all().unwrap();
        drop((body, parts));
    };
    race(receiver, sender);
}

#[test]
fn peer_channels_deliver_in_order_through_slots_and_messages() {
    PEER_CHANNEL.check();
}
