//! One all-gather, up the tree and down again. A failure travels in place of the data, so that
//! every rank names the same cause.

use std::ops::Range;

use bytemuck::{bytes_of, bytes_of_mut};
use rustix::io::Errno;

use super::link::Link;
use crate::bootstrap::deadline::Deadline;

pub(super) fn parent(rank: usize) -> Option<usize> {
    rank.checked_sub(1).map(|before| rank & before)
}

/// The ranks at and under `rank`.
fn subtree(rank: usize, size: usize) -> Range<usize> {
    rank..parent(rank).map_or(size, |parent| size.min(2 * rank - parent))
}

/// The subtree of each child, smallest first. Its first rank is the child.
pub(super) fn children(rank: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    let end = subtree(rank, size).end;
    let children = (0..).map(move |bit| rank + (1 << bit)).take_while(move |&child| child < end);
    children.map(move |child| subtree(child, size))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Failure {
    /// The link to this rank is missing or has broken.
    Gone(usize),
    Late,
    Length {
        rank: usize,
        theirs: usize,
        expected: usize,
    },
}

/// What precedes the data, or replaces them: a failure, or else the length of each rank's part.
type Header = [u64; 4];

fn encode(status: Result<usize, Failure>) -> Header {
    let words = match status {
        Ok(length) => [0, length, 0, 0],
        Err(Failure::Gone(rank)) => [1, rank, 0, 0],
        Err(Failure::Length { rank, theirs, expected }) => [2, rank, theirs, expected],
        Err(Failure::Late) => [3, 0, 0, 0],
    };
    words.map(|word| word as u64)
}

fn decode(header: Header) -> Result<usize, Failure> {
    match header.map(|word| word as usize) {
        [0, length, ..] => Ok(length),
        [1, rank, ..] => Err(Failure::Gone(rank)),
        [2, rank, theirs, expected] => Err(Failure::Length { rank, theirs, expected }),
        _ => Err(Failure::Late),
    }
}

/// A rank's links. `None` is one that could not be made, or has failed.
pub(super) struct Links {
    pub(super) rank: usize,
    pub(super) size: usize,
    pub(super) parent: Option<Link>,
    /// In the order of [`children`].
    pub(super) children: Vec<Option<Link>>,
}

impl Links {
    pub(super) fn all_gather(
        &mut self,
        mine: &[u8],
        deadline: Deadline,
    ) -> Result<Vec<u8>, Failure> {
        let (rank, size, length) = (self.rank, self.size, mine.len());
        let step = Step { length, deadline };
        let part = |ranks: Range<usize>| ranks.start * length..ranks.end * length;
        let mut all = vec![0; size * length];
        all[part(rank..rank + 1)].copy_from_slice(mine);

        let mut status = Ok(());
        for (link, ranks) in self.children.iter().zip(children(rank, size)) {
            status = status.and(step.receive(link, ranks.start, &mut all[part(ranks)]));
        }
        if let Some(parent) = parent(rank) {
            step.send(&self.parent, status.map(|()| &all[part(subtree(rank, size))]));
            status = status.and(step.receive(&self.parent, parent, &mut all));
        }
        // The largest subtree has the longest way to go.
        self.children.iter().rev().for_each(|link| step.send(link, status.map(|()| &all[..])));
        if status.is_err() {
            self.parent = None;
            self.children.fill_with(|| None);
        }
        status.map(|()| all)
    }
}

struct Step {
    length: usize,
    deadline: Deadline,
}

impl Step {
    fn send(&self, link: &Option<Link>, data: Result<&[u8], Failure>) {
        let Some(link) = link else { return };
        let header = encode(data.map(|_| self.length));
        // If this fails, so does the next receive.
        let _ = (link.send(bytes_of(&header), self.deadline))
            .and_then(|()| link.send(data.unwrap_or_default(), self.deadline));
    }

    fn receive(&self, link: &Option<Link>, rank: usize, data: &mut [u8]) -> Result<(), Failure> {
        let link = link.as_ref().ok_or(Failure::Gone(rank))?;
        let failed = |cause| if cause == Errno::TIME { Failure::Late } else { Failure::Gone(rank) };
        let mut header = Header::default();
        link.receive(bytes_of_mut(&mut header), self.deadline).map_err(failed)?;
        match decode(header)? {
            theirs if theirs == self.length => link.receive(data, self.deadline).map_err(failed),
            theirs => Err(Failure::Length { rank, theirs, expected: self.length }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_subtrees_of_a_rank_s_children_tile_its_own() {
        for size in 1..70 {
            for rank in 0..size {
                let below: Vec<_> = children(rank, size).flatten().collect();
                assert!(below.into_iter().eq(subtree(rank, size).skip(1)), "{rank} of {size}");
                assert!(children(rank, size).all(|child| parent(child.start) == Some(rank)));
            }
        }
    }
}
