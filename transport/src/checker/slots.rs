//! A slot, which its owner writes again only after its reader has finished.

use std::sync::Arc;

use super::{Plain, Subject, race};
use crate::shared::{ControlBlock, HeldSlot, SlotLender};

pub(super) const SLOTS: Subject =
    Subject { files: "slots.rs", models: &[reuse], preemptions: [2, 4], sites: 2, redundant: 0 };

fn reuse() {
    let (own, mut lender) = (ControlBlock::new().unwrap(), SlotLender::default());
    let contents = Arc::<[Plain; 2]>::default();
    let (first, _) = lender.lend(&own, 1, 2).unwrap();
    contents[first].write();
    // SAFETY: the slot has just been lent.
    let (held, theirs) = (unsafe { HeldSlot::new(&own, first, 0) }, Arc::clone(&contents));
    let read = move || {
        assert_eq!(theirs[first].read(), 1);
        drop(held);
    };
    race(|| contents[lender.lend(&own, 1, 2).unwrap().0].write(), read);
}

#[test]
fn a_slot_is_lent_again_only_after_its_reader_has_finished() {
    SLOTS.check();
}
