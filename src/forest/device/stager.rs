//! Reads and writes an exchange's arrays on a device. Only the neighbours' packed bytes cross to
//! the host, and they cross together.

use std::sync::{Arc, Weak};

use sateen_datatype::{Combine, Layout};
use sateen_device::raw::{self as on_device, Staging};
use sateen_transport::Result;

use super::joined::Joined;
use super::local_edges::{LocalEdges, Scratch};
use super::uploader::Uploader;
use crate::buffer::locate::DeviceAddress;
use crate::forest::graph::Compiled;
use crate::forest::parts::reserve;

/// An array on a device, and the side that it was checked against.
type Operand<'a> = (&'a DeviceAddress, &'a Arc<Compiled>);

/// What a forest keeps for its exchanges on devices.
#[derive(Default)]
pub(in crate::forest) struct DeviceStager {
    /// For as long as the engine keeps each side.
    joined: Vec<(Weak<Compiled>, Arc<Joined>)>,
    spare: Vec<Scratch>,
    /// A fetch-op's operands and the previous values.
    stage: Vec<u8>,
}

impl DeviceStager {
    fn find<'a>(&mut self, (at, side): Operand<'a>) -> Result<(&'a DeviceAddress, Arc<Joined>)> {
        let key = Arc::downgrade(side);
        if let Some((_, joined)) = self.joined.iter().find(|known| known.0.ptr_eq(&key)) {
            return Ok((at, Arc::clone(joined)));
        }
        let joined = Arc::new(Joined::new(side)?);
        self.joined.retain(|known| known.0.strong_count() > 0);
        self.joined.push((key, Arc::clone(&joined)));
        Ok((at, joined))
    }

    #[inline]
    pub(in crate::forest) fn recycle(&mut self, scratch: Option<Box<Scratch>>) {
        if let Some(scratch) = scratch {
            self.spare.push(*scratch);
        }
    }

    /// Appends each neighbour's values to its message.
    pub(in crate::forest) fn read(
        &mut self,
        source: Operand,
        messages: &mut [Vec<u8>],
    ) -> Result<()> {
        let ((at, joined), mut done, mut neighbour) = (self.find(source)?, 0, 0);
        if joined.remote.is_empty() {
            return Ok(());
        }
        let (source, all) = (at.place(&joined.remote)?, 0..joined.remote.elements());
        Staging::lease(at.queue.device())?.read(&at.queue, source, all, |_, mut chunk| {
            while !chunk.is_empty() {
                let (now, later) =
                    chunk.split_at(chunk.len().min(joined.starts[neighbour + 1] - done));
                reserve(&mut messages[neighbour], now.len())?;
                messages[neighbour].extend_from_slice(now);
                (done, chunk) = (done + now.len(), later);
                neighbour += usize::from(!later.is_empty());
            }
            Ok(())
        })
    }

    /// Packs the sources of the edges within this rank, on their device.
    pub(in crate::forest) fn keep(
        &mut self,
        source: Operand,
        local_edges: &mut LocalEdges,
    ) -> Result<()> {
        local_edges.packed.clear();
        if source.1[0].iter().all(Layout::is_empty) {
            return Ok(());
        }
        let (at, joined) = self.find(source)?;
        let (source, all) = (at.place(&joined.local_edges)?, 0..joined.local_edges.elements());
        let scratch = Scratch::new(at.queue.device(), joined.local_edges.bytes(), &mut self.spare)?;
        (local_edges.scratch.insert(scratch))
            .use_on(&at.queue, |packed| Ok(on_device::pack(&at.queue, packed, source, all)?))
    }

    /// Queues `local_edges` and then each neighbour's values into the target.
    pub(in crate::forest) fn deliver<'a>(
        &mut self,
        target: Operand,
        combine: Option<&Combine>,
        local_edges: &mut LocalEdges,
        bodies: impl Iterator<Item = &'a [u8]>,
    ) -> Result<()> {
        let (at, joined) = self.find(target)?;
        deliver_local_edges(at, &joined.local_edges, combine, local_edges)?;
        let mut uploader = Uploader::new(at, &joined.remote, combine)?;
        bodies.zip(&joined.starts).try_for_each(|(body, &start)| uploader.put(start, body))?;
        uploader.flush()
    }

    /// Combines `local_edges` and then the messages into the roots, and fills each group's reply with
    /// the roots' previous values. Those for `local_edges` may be returned on the device instead.
    pub(in crate::forest) fn fetch(
        &mut self,
        roots: Operand,
        combine: &Combine,
        local_edges: &mut LocalEdges,
        messages: &[Vec<u8>],
        replies: &mut [Vec<u8>],
    ) -> Result<Option<Box<Scratch>>> {
        let (at, joined) = self.find(roots)?;
        let (queue, Joined { local_edges: local, remote, starts }) = (&at.queue, &*joined);
        let mut previous_values = None;
        if let Some(operands) = local_edges.on(queue.device()) {
            let (roots, all) = (at.place(local)?, 0..local.elements());
            let scratch = Scratch::new(queue.device(), local.bytes(), &mut self.spare)?;
            previous_values.insert(scratch).use_on(queue, |previous| {
                operands.use_on(queue, |operands| {
                    Ok(on_device::fetch_accumulate(queue, roots, operands, previous, all, combine)?)
                })
            })?;
        } else {
            fetch_from_host(at, local, combine, local_edges.bring_to_host()?, &mut replies[0])?;
        }

        self.stage.clear();
        reserve(&mut self.stage, 2 * remote.bytes())?;
        self.stage.resize(2 * remote.bytes(), 0);
        let (operands, previous) = self.stage.split_at_mut(remote.bytes());
        for (message, &start) in messages.iter().zip(starts) {
            operands[start..][..message.len()].copy_from_slice(message);
        }
        fetch_from_host(at, remote, combine, operands, previous)?;
        for (reply, ends) in replies[1..].iter_mut().zip(starts.windows(2)) {
            reply.copy_from_slice(&previous[ends[0]..ends[1]]);
        }
        Ok(previous_values)
    }
}

fn deliver_local_edges(
    at: &DeviceAddress,
    layout: &Layout,
    combine: Option<&Combine>,
    local_edges: &mut LocalEdges,
) -> Result<()> {
    let Some(scratch) = local_edges.on(at.queue.device()) else {
        let mut uploader = Uploader::new(at, layout, combine)?;
        return uploader.put(0, local_edges.bring_to_host()?).and_then(|()| uploader.flush());
    };
    let (queue, target, all) = (&at.queue, at.place(layout)?, 0..layout.elements());
    scratch.use_on(queue, |packed| {
        Ok(match combine {
            Some(how) => on_device::accumulate_packed(queue, target, packed, all, how),
            None => on_device::unpack(queue, target, packed, all),
        }?)
    })
}

fn fetch_from_host(
    at: &DeviceAddress,
    layout: &Layout,
    combine: &Combine,
    operands: &[u8],
    previous: &mut [u8],
) -> Result<()> {
    if layout.is_empty() {
        return Ok(());
    }
    let (roots, all) = (at.place(layout)?, 0..layout.elements());
    let mut staging = Staging::lease(at.queue.device())?;
    Ok(staging.fetch_accumulate(&at.queue, roots, operands, previous, all, combine)?)
}
