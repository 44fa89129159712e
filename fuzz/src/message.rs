//! Reads the input as a script for one channel: start work, then deliver its messages in any order,
//! intact, damaged, twice or never, among messages that are made up.
//!
//! Nothing may panic, leave the window, or touch a buffer whose operation has ended. While no
//! message has been tampered with, the channel must also stay whole and finish its work.

use sateen_datatype::{Combine, Layout, Op, Primitive, raw};
use sateen_transport::fuzzing::{Channel, ChannelEnd};
use sateen_transport::{Action, Atomicity, Completion, Operation, OrderedAfter, Path, Segment};
use testkit::Noise;
use testkit::model::arena::Arena;

use crate::input::Input;

const WINDOW_BYTES: usize = 16 << 10;
/// The regions, which all lie over the one window.
const REGIONS: [Atomicity; 3] = [Atomicity::Locks, Atomicity::Words, Atomicity::Provider];
const MAX_STEPS: usize = 100;
const MAX_OPERATION_BYTES: usize = 24 << 10;
/// Made-up requests ignore the credit, and the link loses the replies beyond these.
const MAX_REPLIES: usize = 200;

thread_local! {
    static WINDOW: Arena = {
        let offsets = Vec::from_iter((0..WINDOW_BYTES as i64).step_by(8));
        Arena::aligned(Primitive::U64, &offsets, &mut Noise(0))
    };
}

pub fn check(bytes: &[u8]) {
    let mut input = Input::new(bytes);
    let mut script = Script::new(input.pick(&[1000, 6000, 40_000]));
    for _ in 0..MAX_STEPS {
        if input.is_empty() {
            break;
        }
        script.step(&mut input);
        script.release_finished();
    }
    script.finish();
}

struct Script {
    channel: Channel,
    layouts: Vec<Layout>,
    started: Vec<Started>,
    messages_due: usize,
    tampered: bool,
}

struct Started {
    operation_id: u64,
    /// Whether nothing about it gives the target cause to refuse.
    sound: bool,
    _buffers: [Vec<u8>; 2],
}

impl Script {
    fn new(list_bytes: usize) -> Self {
        let start = WINDOW.with(Arena::base);
        // SAFETY: the window has this size, starts a page and lasts as long as the thread.
        let regions = unsafe {
            start.write_bytes(0, WINDOW_BYTES);
            REGIONS.map(|atomicity| Segment::private(start, WINDOW_BYTES, atomicity, ()))
        };
        Self {
            channel: Channel::new(regions, list_bytes),
            layouts: vec![Layout::contiguous(Primitive::U64, 1).unwrap()],
            started: Vec::new(),
            messages_due: 0,
            tampered: false,
        }
    }

    fn step(&mut self, input: &mut Input<'_>) {
        let choice = input.byte();
        let side = [ChannelEnd::Responder, ChannelEnd::Initiator][choice / 16 % 2];
        match choice % 16 {
            0 | 1 => self.layouts.extend(read_layout(input)),
            2..=4 => self.start(input),
            5 => {
                let body = vec![1; input.short() % MAX_OPERATION_BYTES];
                self.channel.send(&body, choice & 128 != 0);
                self.messages_due += 1;
            }
            6 => self.channel.fence(),
            7 => _ = self.channel.advance(),
            8 => _ = self.channel.complete(input.byte()),
            9 | 10 => _ = self.deliver(side, input.byte()),
            kind => {
                self.tampered = true;
                let (packets, index) = (self.channel.packets(side), input.byte());
                let mut packet = match (kind, index.checked_rem(packets.len())) {
                    (11, _) | (_, None) => input.piece().to_vec(),
                    (12, Some(index)) => packets[index].clone(),
                    (_, Some(index)) => packets.remove(index),
                };
                (0..choice / 32).for_each(|_| input.damage(&mut packet));
                packet.truncate(Channel::PACKET_BYTES);
                self.receive(side, &packet);
            }
        }
    }

    fn start(&mut self, input: &mut Input<'_>) {
        let layout = &self.layouts[self.layouts.len() - 1 - input.byte() % self.layouts.len()];
        let Some(action) = read_action(input, layout) else { return };
        let (region, start) = (input.byte() % (REGIONS.len() + 1), input.short() % WINDOW_BYTES);
        let bounds = layout.bounds();
        let span = start..start + (bounds.end - bounds.start) as usize;
        let Some(offset) = start.checked_add_signed(bounds.start.wrapping_neg() as isize) else {
            return;
        };
        let inside = span.end <= WINDOW_BYTES && region < REGIONS.len();
        let plain = matches!(action, Action::Put | Action::Get);
        let path = match input.byte() % 2 == 1 && inside {
            true if !plain => Path::ProviderAtomic,
            true if !raw::may_repeat(layout) => Path::Native,
            _ => Path::Packed,
        };
        let mut buffers = [vec![3; layout.bytes()], vec![0; layout.bytes()]];
        let row = Layout::contiguous(layout.primitive(), layout.elements()).unwrap();
        let operation = Operation {
            action,
            offset,
            layout,
            source: (buffers[0].as_ptr(), &row),
            result: (buffers[1].as_mut_ptr(), &row),
            after: input.pick(&[OrderedAfter::Overlapping, OrderedAfter::Fence, OrderedAfter::All]),
            completion: input.pick(&[Completion::Tracked, Completion::Flush]),
        };
        // SAFETY: the buffers are kept until the outcome, and only packed work may leave the window.
        let started = unsafe { self.channel.start(region as u64, &operation, (span, path)) };
        if let Ok(operation_id) = started {
            let sound = inside && (plain || region == 0);
            self.started.push(Started { operation_id, sound, _buffers: buffers });
        }
    }

    fn deliver(&mut self, side: ChannelEnd, choice: usize) -> bool {
        let packets = self.channel.packets(side);
        let Some(index) = choice.checked_rem(packets.len()) else { return false };
        let packet = packets.remove(index);
        self.receive(side, &packet);
        true
    }

    fn receive(&mut self, side: ChannelEnd, packet: &[u8]) {
        let messages = self.channel.receive(side, packet);
        if self.tampered {
            self.channel.packets(ChannelEnd::Initiator).truncate(MAX_REPLIES);
        } else {
            self.messages_due -= messages.unwrap();
        }
    }

    /// Frees the buffers of the operations that have ended, so that a later use is caught.
    fn release_finished(&mut self) {
        self.started.retain(|started| match self.channel.outcome(started.operation_id) {
            Some(Err(error)) if started.sound && !self.tampered => panic!("{error}"),
            outcome => outcome.is_none(),
        });
    }

    fn finish(mut self) {
        while self.deliver(ChannelEnd::Responder, 0)
            || self.deliver(ChannelEnd::Initiator, 0)
            || self.channel.complete(0)
            || self.channel.advance()
            || self.deliver(ChannelEnd::Responder, 0)
            || self.channel.complete(0)
        {
            self.release_finished();
        }
        self.release_finished();
        match self.channel.is_flushed() {
            Ok(flushed) => assert!(self.tampered || flushed && self.messages_due == 0),
            Err(error) => assert!(self.tampered && self.started.is_empty(), "{error}"),
        }
    }
}

fn read_layout(input: &mut Input<'_>) -> Option<Layout> {
    let (kind, primitive) = (input.byte(), input.pick(Primitive::ALL));
    let (count, block, noise) = (input.short() % 2048, input.byte() % 16, &mut Noise(kind as u64));
    let mut offsets = || Vec::from_iter((0..count).map(|_| noise.below(900) as i64));
    let layout = match kind % 5 {
        0 => Layout::contiguous(primitive, count),
        1 => Layout::vector(primitive, count, block, (input.byte() as i8).into()),
        2 => Layout::indexed_block(primitive, block, &offsets()),
        3 => {
            let blocks = Vec::from_iter((0..count).map(|index| index % (block + 1)));
            Layout::indexed(primitive, &blocks, &offsets())
        }
        _ => Layout::from_bytes(input.piece()),
    };
    layout.ok().filter(|layout| (1..=MAX_OPERATION_BYTES).contains(&layout.bytes()))
}

fn read_action(input: &mut Input<'_>, layout: &Layout) -> Option<Action> {
    let (kind, primitive) = (input.byte(), layout.primitive());
    let combine = match Op::ALL.get(kind / 8) {
        Some(&op) => Combine::new(primitive, op),
        None => Combine::scaled_sum_bytes(primitive, &[2; 16][..primitive.size()]),
    };
    Some(match kind % 8 {
        0 | 1 => Action::Put,
        2 | 3 => Action::Get,
        4 => Action::Accumulate(combine.ok()?),
        5 => Action::Fetch(combine.ok()?),
        6 if layout.elements() == 1 => Action::CompareSwap([0; 16]),
        _ => Action::Read,
    })
}
