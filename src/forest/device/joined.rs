//! A side of the graph as a device reads it. A launch costs as much as moving a face of a halo, so
//! all neighbours share one layout, whose order is that of combining.

use sateen_datatype::{Layout, Primitive};
use sateen_transport::Result;

use crate::forest::graph::{Compiled, total_bytes};
use crate::forest::parts::reserve;

pub(super) struct Joined {
    /// The edges within this rank.
    pub(super) local_edges: Layout,
    /// The neighbours' edges.
    pub(super) remote: Layout,
    /// Where each neighbour's packed bytes begin, and where the last one's end.
    pub(super) starts: Vec<usize>,
}

impl Joined {
    pub(super) fn new(side: &Compiled) -> Result<Self> {
        let mut starts = vec![0];
        for parts in &side[1..] {
            starts.push(starts[starts.len() - 1] + total_bytes(parts));
        }
        Ok(Self { local_edges: join(&side[..1])?, remote: join(&side[1..])?, starts })
    }
}

fn join(groups: &Compiled) -> Result<Layout> {
    let parts: Vec<&Layout> = groups.iter().flatten().filter(|part| !part.is_empty()).collect();
    let primitive = match parts[..] {
        [] => return Ok(Layout::contiguous(Primitive::U8, 0)?),
        [only] => return Ok(only.clone()),
        [first, ..] => first.primitive(),
    };
    let (mut lengths, mut offsets) = (Vec::new(), Vec::new());
    for block in parts.into_iter().flat_map(Layout::blocks) {
        reserve(&mut lengths, 1).and_then(|()| reserve(&mut offsets, 1))?;
        lengths.push(block.bytes / primitive.size());
        offsets.push(block.offset);
    }
    Ok(Layout::indexed_bytes(primitive, &lengths, &offsets)?)
}
