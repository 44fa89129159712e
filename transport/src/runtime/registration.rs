//! Registering memory for other ranks, and turning their descriptors into targets.

use std::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable};

use super::Runtime;
use crate::fabric::RemoteRegistrationId;
use crate::log::warn_once;
use crate::memory::{Atomicity, Segment};
use crate::peers::FabricName;
use crate::planner::{Costs, Path, Reach};
use crate::rma::RemoteKey;
use crate::target::{Link, Target};
use crate::{Error, Result, locked, refuse};

/// What another rank needs in order to act on a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct RemoteDescriptor {
    /// The segment's size.
    pub bytes: u64,
    /// The owner's name for it, never used again.
    pub region: u64,
    registered: u32,
    /// Whether it should have been registered, and could not be.
    unpinned: u32,
    /// Masked, since the packet that carries it may reach a stranger at a dead rank's port.
    key: u64,
    base: u64,
    /// In the owner's process, or 0 if the kernel may not copy there.
    address: u64,
}

impl RemoteDescriptor {
    /// A segment that only its owner's packed path reaches.
    pub fn unregistered(region: u64, bytes: u64) -> Self {
        Self { bytes, region, ..Self::zeroed() }
    }
}

/// A segment that other ranks may act on. It stays so, and alive, until
/// [`Runtime::deregister_segment`] or the end of the job.
pub struct SegmentRegistration {
    descriptor: RemoteDescriptor,
    provider_id: Option<RemoteRegistrationId>,
    /// Why the provider would not register it.
    refusal: Option<Error>,
}

impl SegmentRegistration {
    /// What to tell the other ranks.
    pub fn descriptor(&self) -> RemoteDescriptor {
        self.descriptor
    }

    /// Warns if the segment could not be registered, unless a rank before this one will.
    pub fn warn_if_unpinned<'a>(&self, mut before: impl Iterator<Item = &'a RemoteDescriptor>) {
        if let Some(refusal) = &self.refusal
            && before.all(|descriptor| descriptor.unpinned == 0)
        {
            let bytes = self.descriptor.bytes;
            warn_once!("a window of {bytes} bytes goes without RDMA, on a slower path: {refusal}");
        }
    }
}

impl Runtime {
    /// Whether a window should be registered with the provider, for the native path. An adapter
    /// pins all that is registered, which a sparse window cannot afford.
    pub fn registers_windows(&self, sparse: bool) -> bool {
        self.peer_table.uses_fabric
            && !(sparse && self.peer_table.provider().is_ok_and(|p| p.limits().pins))
    }

    /// Opens the fabric for a window with provider atomics, and returns this rank's name on it.
    pub fn open_atomics(&self) -> Result<FabricName> {
        self.check_unforked()?;
        let provider = self.peer_table.provider()?;
        if !provider.limits().atomics {
            refuse!(
                Unsupported,
                "provider {} has no atomics; use the default atomicity, or set SATEEN_PROVIDER to one that \
                 `sateen info` lists with atomics",
                provider.name()
            );
        }
        FabricName::new(provider, self.primary.lock().endpoint()?, &self.peer_table)
    }

    /// Records what [`open_atomics`](Self::open_atomics) returned at each of `ranks`.
    pub fn learn_names(&self, ranks: &[usize], names: &[FabricName]) -> Result<()> {
        FabricName::require_one_provider(names)?;
        for (&rank, name) in ranks.iter().zip(names) {
            self.peer_table.learn_name(rank, name);
        }
        Ok(())
    }

    /// Lets other ranks act on `segment`: by the packed path, and by the provider if `register`.
    /// Memory that cannot be registered goes without, unless its atomics are the provider's.
    pub fn register_segment(
        &self,
        segment: &Segment,
        register: bool,
    ) -> Result<SegmentRegistration> {
        self.peer_table.check_open()?;
        let mut state = self.primary.lock();
        let mut descriptor =
            RemoteDescriptor::unregistered(self.unique_id(), segment.bytes() as u64);
        descriptor.address = segment.start().addr() as u64;
        let (mut provider_id, mut refusal) = (None, None);
        if register && segment.bytes() != 0 && segment.as_device_memory().is_none() {
            // SAFETY: the region table keeps the segment alive until it is deregistered or the fabric
            // endpoint closed.
            match unsafe { state.endpoint()?.register_remote(segment.start(), segment.bytes()) } {
                Ok((id, key)) => {
                    (descriptor.registered, descriptor.base) = (1, key.base);
                    descriptor.key = self.peer_table.secret.mask_key(descriptor.region, key.key);
                    provider_id = Some(id);
                }
                Err(error) if segment.atomicity() == Atomicity::Provider => return Err(error),
                Err(error) => refusal = Some(error),
            }
        }
        state.target_state().regions.insert(descriptor.region, segment.clone());
        self.served_segments.fetch_add(self.needs_service(segment).into(), Relaxed);
        descriptor.unpinned = refusal.is_some().into();
        Ok(SegmentRegistration { descriptor, provider_id, refusal })
    }

    /// Whether some rank's operations on `segment` may need this one's progress.
    fn needs_service(&self, segment: &Segment) -> bool {
        !segment.is_shared
            || self.peer_table.uses_fabric
            || self.settings().path == Some(Path::Packed)
            || segment.atomicity() == Atomicity::Provider
    }

    /// Ends a registration. On return no packed operation is acting on the memory, and later ones are
    /// refused. Unless all peers have `stopped`, the provider or the kernel may still finish a
    /// native access that has begun, so the memory is then kept until the job ends.
    pub fn deregister_segment(&self, registration: &SegmentRegistration, stopped: bool) {
        if self.is_forked() {
            return;
        }
        let mut state = self.primary.lock();
        let segment = state.target_state().regions.remove(&registration.descriptor.region);
        if let (Some(id), Some(_)) = (registration.provider_id, &segment)
            && let Ok(endpoint) = state.endpoint()
        {
            endpoint.deregister_remote(id);
        }
        let was_served = segment.as_ref().is_some_and(|segment| self.needs_service(segment));
        self.served_segments.fetch_sub(was_served.into(), Relaxed);
        state.target_state().retired.extend(segment.filter(|_| !stopped));
    }

    /// Forces a path on the targets behind the provider that are learnt from now on, so that one
    /// job can compare paths.
    pub fn force_path(&self, path: Path) {
        *locked(&self.forced) = Some(path);
    }

    /// What the provider's operations cost, if this rank has needed a provider.
    pub fn costs(&self) -> Option<Costs> {
        let provider = self.peer_table.provider.get()?;
        Some(Costs::new(provider, self.settings()).forcing(*locked(&self.forced)))
    }

    /// The target for a segment of `rank`, which is also `mapped` here if it can be. Without `costs`,
    /// the provider's own operations are not used.
    pub fn target(
        &self,
        rank: usize,
        descriptor: &RemoteDescriptor,
        atomicity: Atomicity,
        mapped: Option<Segment>,
        costs: Option<Costs>,
    ) -> Target {
        // The CPU and the adapter share no order or atomicity, so such a window is never direct.
        let atomics = atomicity == Atomicity::Provider;
        let link = if atomics { Link::Fabric } else { self.peer_table.link_to(rank) };
        let settings = self.settings();
        let direct = mapped.filter(|segment| {
            segment.as_device_memory().is_none()
                && link == Link::Ring
                && settings.path != Some(Path::Packed)
        });
        let reach = match (&direct, link, costs) {
            (Some(_), ..) => Reach::Mapped,
            (None, Link::Fabric, Some(costs)) if descriptor.registered != 0 => {
                Reach::Registered { costs, atomics }
            }
            (None, Link::Ring, _) if descriptor.address != 0 && settings.path.is_none() => {
                Reach::Registered { costs: Costs::of_kernel_copy(settings), atomics: false }
            }
            (None, ..) => Reach::Owner,
        };
        let bytes = direct.as_ref().map_or(descriptor.bytes as usize, Segment::bytes);
        let base = if link == Link::Ring { descriptor.address } else { descriptor.base };
        let unmask = || self.peer_table.secret.mask_key(descriptor.region, descriptor.key);
        let key = RemoteKey { key: if descriptor.registered != 0 { unmask() } else { 0 }, base };
        Target { rank, bytes, atomicity, region: descriptor.region, key, link, reach, direct }
    }
}
