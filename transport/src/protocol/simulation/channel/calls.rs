//! The calls of a channel's random program.

use std::ops::Range;
use std::rc::Rc;

use sateen_datatype::{Layout, Primitive, raw};

use super::{Channel, Flush, Started, letter_body};
use crate::operation::{Action, After, Completion, Operation, span_within};
use crate::planner::Path;
use crate::protocol::simulation::census::Sight;
use crate::protocol::simulation::network::{Event, Network};
use crate::protocol::simulation::program::{Call, Purpose, SCRIBBLE, Shape};
use crate::protocol::simulation::rank::{Rank, WORD, far_target};
use crate::protocol::{OutgoingLetter, Part};

impl Channel {
    /// Makes the next call of the program.
    pub(in super::super) fn take_turn(
        &mut self,
        shapes: &[Rc<Shape>],
        target: &Rank,
        network: &mut Network,
    ) {
        let now = network.census.0[Sight::Event as usize];
        self.calls_left -= 1;
        let mut waits = network.dice.one_in(16);
        match network.dice.below(16) {
            0..13 => self.start(shapes, network),
            13 => self.fence(network),
            14 => self.post_letter(network),
            _ => {
                // One that is not waited for is another thread's.
                waits = network.dice.one_in(2);
                let due = (self.model.words.clone(), self.letters_confirmed);
                self.flushes.push_back(Flush { end: self.origin.end(), message: None, due });
            }
        }
        let barriers_hold = self.model.is_holding_back();
        self.model.observe(target, now);
        if barriers_hold && self.model.is_holding_back() {
            let signalled =
                self.unfinished.last().is_some_and(|s| s.call.purpose == Purpose::Signal);
            network.census.note(if signalled {
                Sight::SignalHeldBack
            } else {
                Sight::FenceHeldBack
            });
        }
        self.waiting = waits;
        if waits {
            self.origin.advance(true, &mut network.wire(self.index));
        } else if self.calls_left != 0 {
            network.schedule(self.index, Event::Turn);
        }
    }

    fn fence(&mut self, network: &mut Network) {
        self.model.add_barrier(None);
        self.unfenced.iter_mut().flatten().for_each(Vec::clear);
        self.origin.fence(&mut network.wire(self.index));
    }

    fn start(&mut self, shapes: &[Rc<Shape>], network: &mut Network) {
        let mut call = Call::draw(shapes, &self.model, &mut network.dice);
        let (window, words) = (call.window, call.words());
        let overlaps = |named: &Range<usize>| named.start < words.end && words.start < named.end;
        if self.unfenced.as_ref().is_some_and(|named| named[window].iter().any(overlaps)) {
            self.fence(network);
        }
        self.unfenced.iter_mut().for_each(|named| named[window].push(words.clone()));

        let Network { dice, census, sizes, .. } = network;
        if self.origin.check().is_ok() {
            call.enact(self.finished.len() + self.unfinished.len(), &mut self.model, dice);
        }
        let (path, tracked, urgent) = (call.draw_path(dice), dice.one_in(2), dice.one_in(8));
        let (layout, stale) = (&call.shape.layout, call.purpose == Purpose::Stale);
        census.note(Sight::Operation);
        census.note_if(call.elements.len() < layout.elements(), Sight::PartOfOperation);
        census.note_if(raw::wire_len(layout) > sizes.lists, Sight::ListSliced);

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
                (Purpose::Signal, _) => After::All,
                (_, Some(_)) => After::Fence,
                (_, None) => After::Overlapping,
            },
            completion: if tracked { Completion::Ticket } else { Completion::Flush },
        };
        let span = span_within(layout, operation.offset, target.bytes).expect("it is in bounds");
        let pooled = path == Path::Native && network.dice.one_in(2);
        let part = Part { elements: call.elements.clone(), span, path, pooled };
        let wire = &mut network.wire(self.index);
        // SAFETY: the buffers fit `side`, and the channel keeps them to the end of the schedule.
        match unsafe { self.origin.start(&target, &operation, part, urgent, wire) } {
            Ok(ticket) => {
                // A caller may pass the one operand of an atomic by value.
                if call.shape.layout.elements() == 1 && call.action != Action::Put {
                    call.source.fill(SCRIBBLE);
                }
                if stale && !(tracked && call.action.fetches()) {
                    self.refusals_expected = true;
                    self.unreported.get_or_insert(ticket);
                }
                self.unfinished.push(Started { call, ticket, tracked });
            }
            Err(error) => self.finish(call, tracked, Err(error), &mut network.census),
        }
    }

    fn post_letter(&mut self, network: &mut Network) {
        let (number, confirmed) = (self.letters.len(), network.dice.one_in(2));
        let longest = network.dice.pick(&[100, 100, 10_000]);
        let mut body = letter_body(number, network.dice.size(longest) - 1);
        let layout = Layout::contiguous(Primitive::U8, body.len()).expect("it is short");
        let (tag, envelope) = (self.index as u64, [number as u64; 4]);
        let letter = OutgoingLetter::new(tag, envelope, (body.as_ptr(), &layout), confirmed);
        let letter = if network.dice.one_in(2) { letter.in_pieces() } else { letter };
        self.letters.push(body.len());
        let posted = if network.dice.one_in(2) {
            network.census.note(Sight::LetterLent);
            // SAFETY: the channel keeps the body to the end of the schedule.
            let ticket = unsafe { self.origin.lend(letter, &mut network.wire(self.index)) };
            ticket.map(|ticket| self.lent.push((Some(ticket), body)))
        } else {
            // SAFETY: the body outlives the call.
            let posted = unsafe { self.origin.post(letter, &mut network.wire(self.index)) };
            std::hint::black_box(&mut body).fill(0);
            posted
        };
        match posted {
            Ok(()) if confirmed => self.letters_confirmed = number + 1,
            Ok(()) => {}
            Err(error) => self.check_failure(&error),
        }
    }
}
