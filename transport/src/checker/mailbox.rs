//! A pair of forest mailboxes over real trays and boards. Only the letters are stood in for.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use loom::sync::{Condvar, Mutex};
use sateen_datatype::{Layout, Primitive};

use super::waking::sleep_until;
use super::{Plain, Subject, is_sabotaged, race};
use crate::mailbox::{Courier, Loans, Mailbox, PIECE, RING};
use crate::protocol::FAREWELL;
use crate::shared::Board;
use crate::{Envelope, ErrorKind, Letter, Result, Ticket};

pub(super) const MAILBOX: Subject = Subject {
    files: "mailbox/",
    models: &[overflow_and_farewell, slot_reuse, long_message, circling_message],
    preemptions: [1, 2],
    sites: 12,
    // The fence of a message's wake also orders its stamp before a later bypass.
    redundant: 1,
};

/// What is addressed to one rank.
struct Address {
    board: Board,
    letters: Mutex<VecDeque<Letter>>,
    arrived: Condvar,
    /// Stands for what a sender packs after waking this rank: the next piece of a long message.
    pieces: [Plain; 2],
    /// Stands for the place that the first and the last piece of a message may share.
    first_place: Plain,
    /// Whether the next wake follows a piece that went there.
    circles: AtomicBool,
    wakes: AtomicUsize,
}

#[derive(Clone)]
struct Post(Arc<[Address; 2]>);

impl Post {
    fn deliver(&self, peer: usize, envelope: Envelope, bytes: &[u8]) {
        self.0[peer]
            .letters
            .lock()
            .unwrap()
            .push_back(Letter::copy_of(1 - peer, envelope, bytes).unwrap());
        self.0[peer].arrived.notify_all();
    }
}

impl Courier for Post {
    unsafe fn send_letter(
        &self,
        peer: usize,
        (_, envelope): (u64, Envelope),
        (start, layout): (*const u8, &Layout),
        _: bool,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the body, and every layout here is contiguous.
        self.deliver(peer, envelope, unsafe { std::slice::from_raw_parts(start, layout.bytes()) });
        Ok(())
    }

    unsafe fn lend_letter(
        &self,
        _: usize,
        _: (u64, Envelope),
        _: (*const u8, &Layout),
        _: &mut Vec<Ticket>,
    ) -> Result<bool> {
        unreachable!("only far peers are lent letters")
    }

    fn reclaim_letter(&self, _: Ticket) -> Result<()> {
        unreachable!("none is lent")
    }

    fn next_letter(&self, peer: usize, _: u64) -> Result<Letter> {
        let own = &self.0[1 - peer];
        let mut letters = own.letters.lock().unwrap();
        loop {
            match letters.pop_front() {
                Some(letter) => return Ok(letter),
                None => letters = own.arrived.wait(letters).unwrap(),
            }
        }
    }

    fn keep_memory(&self, _: Letter) {}

    fn see_letters_off(&self, _: usize) -> Result<()> {
        Ok(())
    }

    fn say_farewell(&self, peer: usize, _: u64, _: bool) -> bool {
        (!std::thread::panicking()).then(|| self.deliver(peer, FAREWELL, &[])).is_some()
    }

    fn is_near(&self, _: usize) -> bool {
        true
    }

    #[track_caller]
    fn wake_peer(&self, peer: usize) -> Result<()> {
        let Address { board, pieces, first_place, circles, wakes, .. } = &self.0[peer];
        if circles.swap(false, Relaxed) {
            first_place.write();
        }
        if !is_sabotaged() {
            board.wake();
        }
        let piece = pieces.get(wakes.fetch_add(1, Relaxed));
        piece.into_iter().for_each(Plain::write);
        Ok(())
    }

    fn wait_for_peer<T>(&self, peer: usize, ready: impl FnMut() -> Option<T>) -> Result<T> {
        Ok(sleep_until(&self.0[1 - peer].board, ready))
    }

    fn linger_for(&self, _: Duration, mut holds: impl FnMut() -> bool) -> bool {
        let held = holds();
        self.0[1].circles.fetch_and(held, Relaxed);
        held
    }
}

/// Two ends that have taken up each other's trays of two slots, the first's for `bytes`.
fn connected(bytes: usize) -> (Post, [Mailbox<Post>; 2]) {
    let post = Post(Arc::new([(); 2].map(|()| Address {
        board: Board::new().unwrap(),
        letters: Mutex::default(),
        arrived: Condvar::new(),
        pieces: Default::default(),
        first_place: Plain::default(),
        circles: AtomicBool::new(false),
        wakes: Default::default(),
    })));
    let [mut first, mut second] = [1, 0].map(|peer| Mailbox::new(&post, peer, 0));
    send(&mut first, 100, bytes);
    receive(&mut second, 100, bytes);
    send(&mut second, 101, 1);
    receive(&mut first, 101, 1);
    (post, [first, second])
}

fn send(mailbox: &mut Mailbox<Post>, number: u8, bytes: usize) {
    let (body, layout) = (vec![number; bytes], Layout::contiguous(Primitive::U8, bytes).unwrap());
    // SAFETY: the layout is exactly the body.
    unsafe { mailbox.send([number.into(); 3], (body.as_ptr(), &[layout]), None) }.unwrap();
}

fn receive(mailbox: &mut Mailbox<Post>, number: u8, bytes: usize) {
    let mut loans = Loans::new(mailbox.courier());
    let mut parcel = mailbox.receive(&mut loans).unwrap();
    assert_eq!(parcel.label, [number.into(); 3]);
    assert!(parcel.whole().unwrap() == vec![number; bytes]);
}

/// The second message is too long for the tray, so it goes as a letter, with the offer of another.
fn overflow_and_farewell() {
    let (post, [mut first, mut second]) = connected(8);
    let sender = move || {
        send(&mut first, 1, 8);
        send(&mut first, 2, 9);
        receive(&mut first, 50, 1);
    };
    let receiver = || {
        receive(&mut second, 1, 8);
        receive(&mut second, 2, 9);
        send(&mut second, 50, 1);
        assert_eq!(second.receive(&mut Loans::new(&post)).err().unwrap().kind(), ErrorKind::Closed);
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
    let (post, [mut first, mut second]) = connected(PIECE + 1);
    // The first wake was for the letter that brought the tray.
    let receiver = move || {
        receive(&mut second, 1, PIECE + 1);
        assert_eq!(post.0[1].pieces[1].read(), 1);
    };
    race(|| send(&mut first, 1, PIECE + 1), receiver);
}

/// The last piece takes the first one's place if the receiver is done with that, and else its own.
fn circling_message() {
    let bytes = RING * PIECE + 1;
    let (post, [mut first, mut second]) = connected(bytes);
    let mut body = vec![1; bytes];
    body[bytes - 1] = 2;
    let (mut loans, parts) =
        (Loans::new(&post), vec![Layout::contiguous(Primitive::U8, bytes).unwrap()]);
    // SAFETY: the layout is exactly the body, and both outlive the loan.
    unsafe { first.send([1; 3], (body.as_ptr(), &parts), Some(&mut loans)) }.unwrap();
    post.0[1].circles.store(true, Relaxed);
    let receiver = || {
        let mut loans = Loans::new(&post);
        let mut parcel = second.receive(&mut loans).unwrap();
        while let Some((piece, at)) = parcel.next_piece().unwrap() {
            assert_eq!(piece[0], if at + 1 < bytes { 1 } else { 2 });
            if at == 0 {
                post.0[1].first_place.read();
            }
        }
    };
    let sender = move || {
        loans.settle().unwrap();
        drop((body, parts));
    };
    race(receiver, sender);
}

#[test]
fn mailboxes_deliver_in_order_through_trays_and_letters() {
    MAILBOX.check();
}
