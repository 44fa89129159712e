//! The calls of a channel's random program.

use std::ops::Range;
use std::rc::Rc;

use sateen_datatype::{Layout, Primitive, raw};

use super::{Channel, Flush, Started, message_body};
use crate::fuzzing::OverChannel;
use crate::message::{Data, Flow, Send};
use crate::operation::{Action, Completion, Operation, OrderedAfter, span_within};
use crate::planner::Path;
use crate::protocol::Part;
use crate::protocol::simulation::coverage::Scenario;
use crate::protocol::simulation::network::{Event, Network};
use crate::protocol::simulation::program::{Purpose, SCRIBBLE, SimulatedCall, TargetPattern};
use crate::protocol::simulation::rank::{Rank, WORD, far_target};

impl Channel {
    /// Makes the next call of the program.
    pub(in super::super) fn take_turn(
        &mut self,
        shapes: &[Rc<TargetPattern>],
        target: &Rank,
        network: &mut Network,
    ) {
        let now = network.coverage.0[Scenario::Event as usize];
        self.calls_left -= 1;
        let mut waits = network.rng.one_in(16);
        match network.rng.below(16) {
            0..13 => self.start(shapes, network),
            13 => self.fence(network),
            14 => self.send_message(network),
            _ => {
                // One that is not waited for is another thread's.
                waits = network.rng.one_in(2);
                let due = (self.model.words.clone(), self.messages_confirmed);
                self.flushes.push_back(Flush { end: self.initiator.end(), packet: None, due });
            }
        }
        let barriers_hold = self.model.is_holding_back();
        self.model.observe(target, now);
        if barriers_hold && self.model.is_holding_back() {
            let signalled =
                self.unfinished.last().is_some_and(|s| s.call.purpose == Purpose::Signal);
            let held = if signalled { Scenario::SignalHeldBack } else { Scenario::FenceHeldBack };
            network.coverage.note(held);
        }
        self.waiting = waits;
        if waits {
            self.initiator.advance(true, &mut network.wire(self.index));
        } else if self.calls_left != 0 {
            network.schedule(self.index, Event::Turn);
        }
    }

    fn fence(&mut self, network: &mut Network) {
        self.model.add_barrier(None);
        self.unfenced.iter_mut().flatten().for_each(Vec::clear);
        self.initiator.fence(&mut network.wire(self.index));
    }

    fn start(&mut self, shapes: &[Rc<TargetPattern>], network: &mut Network) {
        let mut call = SimulatedCall::draw(shapes, &self.model, &mut network.rng);
        let (window, words) = (call.window, call.words());
        let overlaps = |named: &Range<usize>| named.start < words.end && words.start < named.end;
        if self.unfenced.as_ref().is_some_and(|named| named[window].iter().any(overlaps)) {
            self.fence(network);
        }
        self.unfenced.iter_mut().for_each(|named| named[window].push(words.clone()));

        let Network { rng, coverage, sizes, .. } = network;
        if self.initiator.check().is_ok() {
            call.enact(self.finished.len() + self.unfinished.len(), &mut self.model, rng);
        }
        let (path, tracked, urgent) = (call.draw_path(rng), rng.one_in(2), rng.one_in(8));
        let (layout, stale) = (&call.shape.layout, call.purpose == Purpose::Stale);
        coverage.note(Scenario::Operation);
        coverage.note_if(call.elements.len() < layout.elements(), Scenario::PartOfOperation);
        coverage.note_if(raw::wire_len(layout) > sizes.lists, Scenario::ListSliced);

        let target = far_target(self.to, window, stale);
        let side = Layout::vector(Primitive::U64, layout.elements(), 1, call.pitch as i64);
        let side = side.expect("a drawn layout is valid");
        let operation = Operation {
            action: call.action,
            offset: call.start * WORD,
            layout,
            source: (call.source.as_ptr().cast(), &side),
            result: (call.result.as_mut_ptr().cast(), &side),
            after: match (call.purpose, &self.unfenced) {
                (Purpose::Signal, _) => OrderedAfter::All,
                (_, Some(_)) => OrderedAfter::Fence,
                (_, None) => OrderedAfter::Overlapping,
            },
            completion: if tracked { Completion::Tracked } else { Completion::Flush },
        };
        let span = span_within(layout, operation.offset, target.bytes).expect("it is in bounds");
        let pooled = path == Path::Native && network.rng.one_in(2);
        let part = Part { elements: call.elements.clone(), span, path, pooled };
        let wire = &mut network.wire(self.index);
        // SAFETY: the buffers fit `side`, and the channel keeps them to the end of the schedule.
        match unsafe { self.initiator.start(&target, &operation, part, urgent, wire) } {
            Ok(operation_id) => {
                // A caller may pass the one operand of an atomic by value.
                if call.shape.layout.elements() == 1 && call.action != Action::Put {
                    call.source.fill(SCRIBBLE);
                }
                if stale && !(tracked && call.action.fetches()) {
                    self.refusals_expected = true;
                    self.unreported.get_or_insert(operation_id);
                }
                self.unfinished.push(Started { call, operation_id, tracked });
            }
            Err(error) => self.finish(call, tracked, Err(error), &mut network.coverage),
        }
    }

    fn send_message(&mut self, network: &mut Network) {
        let (number, confirmed) = (self.messages.len(), network.rng.one_in(2));
        let longest = network.rng.pick(&[100, 100, 10_000]);
        let mut body = message_body(number, network.rng.size(longest) - 1);
        let (is_borrowed, header) = (network.rng.one_in(2), [number as u64; 3]);
        let flow = if confirmed { Flow::Confirmed } else { Flow::Unpaced };
        let send =
            Send { header, data: Data::Run(body.as_ptr()), bytes: body.len(), flow, is_borrowed };
        network.coverage.note_if(is_borrowed, Scenario::MessageBorrowed);
        let links = &mut OverChannel(&mut self.initiator, &mut network.wire(self.index));
        // SAFETY: the channel keeps the body to the end of the schedule.
        unsafe { self.sender.send(self.streams.0, send, links) };
        if !is_borrowed {
            std::hint::black_box(&mut body).fill(0);
        }
        self.messages.push(body.len());
        self.unsent.push_back((body, confirmed));
    }
}
