//! Checks an exchange's arguments, and compiles the graph for them.

use std::sync::Arc;

use sateen_transport::{Error, Result, refuse};

use super::Engine;
use super::pending::{Pair, Pending, Place};
use crate::buffer::Buffer;
use crate::forest::arrays::{check_array, check_room, check_target};
use crate::forest::call::{ExchangeHeader, ExchangeKind, Side, Values};
use crate::forest::device::LocalEdges;
use crate::forest::graph::{Compiled, Graph};
use crate::forest::merge::Merge;

/// The most compiled sides that a forest caches. The oldest is evicted first.
const MAX_COMPILED: usize = 24;

/// The values, the source and perhaps the target of one array of an exchange.
pub(super) type Given<'a> = Result<(Values, Buffer<'a>, Option<Buffer<'a>>)>;

impl Engine {
    /// If the arguments are bad, the neighbours get the refusal in place of data. The call `may_wait`
    /// for that to leave.
    #[inline]
    pub(super) fn prepare<'a>(
        &mut self,
        graph: &Graph,
        kind: ExchangeKind,
        arrays: impl Iterator<Item = Given<'a>>,
        may_wait: bool,
    ) -> Result<Box<Pending>> {
        let ordinal = self.calls;
        self.calls += 1;
        let mut pending = self.spare.pop().unwrap_or_else(|| Pending::new(kind));
        if std::mem::replace(&mut pending.kind, kind) != kind {
            self.forget_pairs(&mut pending);
        }
        match self.fill(graph, &mut pending, arrays) {
            Ok(()) => {
                pending.header =
                    ExchangeHeader::new(kind, pending.pairs.iter().map(|it| it.values), ordinal);
                Ok(pending)
            }
            Err(error) => Err(self.refuse(kind, ordinal, may_wait, error)),
        }
    }

    #[inline]
    fn fill<'a>(
        &mut self,
        graph: &Graph,
        pending: &mut Pending,
        arrays: impl Iterator<Item = Given<'a>>,
    ) -> Result<()> {
        let ((from, to), mut count) = (pending.kind.sides(), 0);
        for given in arrays {
            let (values, source, target) = given?;
            let is_known = pending.pairs.get(count).is_some_and(|pair| pair.values == values);
            let merge = if is_known { None } else { Some(Self::merge_for(pending.kind, values)?) };
            check_array(graph, from, values, source)?;
            target.map_or(Ok(()), |target| check_target(graph, to, values, target))?;
            if let Some(merge) = merge {
                self.replace_pair(graph, pending, count, values, merge)?;
            }
            let pair = &mut pending.pairs[count];
            (pair.source, pair.target) =
                (Place::of(source)?, target.map_or(Ok(Place::Unknown), Place::of)?);
            (count, pending.has_targets) = (count + 1, target.is_some());
        }
        if count == 0 {
            refuse!(Argument, "an exchange needs at least one array");
        }
        pending.pairs.truncate(count);
        Ok(())
    }

    fn merge_for(kind: ExchangeKind, values: Values) -> Result<Merge> {
        let merge = Merge::new(values)?;
        match kind {
            ExchangeKind::Reply => refuse!(Argument, "{kind} is not an exchange"),
            ExchangeKind::Fetch if values.located => {
                refuse!(Argument, "a fetch-op takes no locations")
            }
            _ => Ok(merge),
        }
    }

    #[cold]
    fn replace_pair(
        &mut self,
        graph: &Graph,
        pending: &mut Pending,
        index: usize,
        values: Values,
        merge: Merge,
    ) -> Result<()> {
        let (from, to) = pending.kind.sides();
        let (source_side, target_side) =
            (self.compile(graph, from, values)?, self.compile(graph, to, values)?);
        let local_edges = LocalEdges::on_host(self.spare_bytes.pop().unwrap_or_default()).into();
        let (source, target) = (Place::Unknown, Place::Unknown);
        let pair = Pair { values, merge, source_side, target_side, source, target, local_edges };
        match pending.pairs.get_mut(index) {
            Some(old) => {
                self.spare_bytes.push(std::mem::replace(old, pair).local_edges.into_inner().packed)
            }
            None => pending.pairs.push(pair),
        }
        Ok(())
    }

    fn forget_pairs(&mut self, pending: &mut Pending) {
        self.spare_bytes
            .extend(pending.pairs.drain(..).map(|pair| pair.local_edges.into_inner().packed));
    }

    /// For when the graph has changed.
    pub(in crate::forest) fn forget_layouts(&mut self) {
        self.compiled.clear();
        self.spare.clear();
    }

    fn compile(&mut self, graph: &Graph, side: Side, values: Values) -> Result<Arc<Compiled>> {
        let key = (side, values.point());
        if let Some((_, compiled)) = self.compiled.iter().find(|cached| cached.0 == key) {
            return Ok(Arc::clone(compiled));
        }
        let compiled = graph.compile(side, key.1)?;
        check_room(&compiled, values.width)?;
        if self.compiled.len() == MAX_COMPILED {
            self.compiled.remove(0);
        }
        self.compiled.push((key, Arc::clone(&compiled)));
        Ok(compiled)
    }

    /// A fetch-op that is not `is_whole` poisons the forest: only its end could have told its reply's turn.
    #[cold]
    fn refuse(&mut self, kind: ExchangeKind, ordinal: u64, is_whole: bool, error: Error) -> Error {
        if !is_whole && kind == ExchangeKind::Fetch {
            return self.neighbours.poison(error);
        }
        let error = self.neighbours.refuse(ExchangeHeader::failed(kind, ordinal), error, is_whole);
        // A failure poisons the forest, which the next call reports.
        let _ = self.neighbours.pace_unread(0);
        self.refuse_reply(kind, ordinal, error)
    }

    #[cold]
    pub(super) fn refuse_reply(&mut self, kind: ExchangeKind, ordinal: u64, error: Error) -> Error {
        match kind {
            ExchangeKind::Fetch => self.neighbours.refuse(
                ExchangeHeader::failed(ExchangeKind::Reply, ordinal),
                error,
                true,
            ),
            _ => error,
        }
    }
}
