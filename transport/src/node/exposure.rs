//! Opening memory to other ranks, and learning the way to theirs.

use bytemuck::{Pod, Zeroable};

use super::{FabricName, Node, locked};
use crate::fabric::{ExposureId, RemoteKey};
use crate::log::warn_once;
use crate::memory::{Atomicity, Segment};
use crate::operation::{Link, Target};
use crate::planner::{Costs, Path, Reach};
use crate::{Error, Result, refuse};

/// What another rank needs in order to act on a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Location {
    /// The segment's size.
    pub bytes: u64,
    /// The owner's name for it, never used again.
    pub region: u64,
    registered: u32,
    /// Whether it should have been registered, and could not be.
    unpinned: u32,
    key: u64,
    base: u64,
    /// In the owner's process, or 0 if the kernel may not copy there.
    address: u64,
}

impl Location {
    /// A segment that only its owner's packed path reaches.
    pub fn unregistered(region: u64, bytes: u64) -> Self {
        Self { bytes, region, ..Self::zeroed() }
    }
}

/// A segment that other ranks may act on. It stays so, and alive, until [`Node::conceal`] or the
/// end of the job.
pub struct Exposure {
    location: Location,
    registration: Option<ExposureId>,
    /// Why the provider would not register it.
    refusal: Option<Error>,
}

impl Exposure {
    /// What to tell the other ranks.
    pub fn location(&self) -> Location {
        self.location
    }

    /// Warns if the segment could not be registered, unless a rank before this one will.
    pub fn warn_if_unpinned<'a>(&self, mut before: impl Iterator<Item = &'a Location>) {
        if let Some(refusal) = &self.refusal
            && before.all(|location| location.unpinned == 0)
        {
            let bytes = self.location.bytes;
            warn_once!("a window of {bytes} bytes goes without RDMA, on a slower path: {refusal}");
        }
    }
}

impl Node {
    /// Whether a window should be registered with the provider, for the native path. An adapter
    /// pins all that is registered, which a sparse window cannot afford.
    pub fn registers_windows(&self, sparse: bool) -> bool {
        self.directory.uses_fabric
            && !(sparse && self.directory.provider().is_ok_and(|p| p.limits().pins))
    }

    /// Opens the fabric for a window with provider atomics, and returns this rank's name on it.
    pub fn open_atomics(&self) -> Result<FabricName> {
        let provider = self.directory.provider()?;
        if !provider.limits().atomics {
            refuse!(
                Unsupported,
                "provider {} has no atomics; use the default atomicity, or set SATEEN_PROVIDER to one that \
                 `sateen info` lists with atomics",
                provider.name()
            );
        }
        FabricName::new(provider, self.home.lock().port()?, &self.directory)
    }

    /// Records what [`open_atomics`](Self::open_atomics) returned at each of `ranks`.
    pub fn learn_names(&self, ranks: &[usize], names: &[FabricName]) -> Result<()> {
        FabricName::require_one_provider(names)?;
        for (&rank, name) in ranks.iter().zip(names) {
            self.directory.learn_name(rank, name);
        }
        Ok(())
    }

    /// Lets other ranks act on `segment`: by the packed path, and by the provider if `register`.
    /// Memory that cannot be registered goes without, unless its atomics are the provider's.
    pub fn expose(&self, segment: &Segment, register: bool) -> Result<Exposure> {
        self.directory.check_open()?;
        let mut state = self.home.lock();
        let mut location = Location::unregistered(self.unique_id(), segment.bytes() as u64);
        location.address = segment.start().addr() as u64;
        let (mut registration, mut refusal) = (None, None);
        if register && segment.bytes() != 0 && segment.as_off_host().is_none() {
            // SAFETY: the region table keeps the segment alive until it is concealed or the port closed.
            match unsafe { state.port()?.expose(segment.start(), segment.bytes()) } {
                Ok((id, key)) => {
                    (location.registered, location.key, location.base) = (1, key.key, key.base);
                    registration = Some(id);
                }
                Err(error) if segment.atomicity() == Atomicity::Provider => return Err(error),
                Err(error) => refusal = Some(error),
            }
        }
        state.owned.regions.insert(location.region, segment.clone());
        location.unpinned = refusal.is_some().into();
        Ok(Exposure { location, registration, refusal })
    }

    /// Ends an exposure. On return no packed operation is acting on the memory, and later ones are
    /// refused. Unless all peers have `stopped`, the provider or the kernel may still finish a
    /// native access that has begun, so the memory is then kept until the job ends.
    pub fn conceal(&self, exposure: &Exposure, stopped: bool) {
        let mut state = self.home.lock();
        let segment = state.owned.regions.remove(&exposure.location.region);
        if let (Some(id), Some(_)) = (exposure.registration, &segment) {
            state.port().into_iter().for_each(|port| port.conceal(id));
        }
        state.owned.retired.extend(segment.filter(|_| !stopped));
    }

    /// Forces a path on the targets behind the provider that are learnt from now on, so that one
    /// job can compare paths.
    pub fn force_path(&self, path: Path) {
        *locked(&self.forced) = Some(path);
    }

    /// What the provider's operations cost, if this rank has needed a provider.
    pub fn costs(&self) -> Option<Costs> {
        let provider = self.directory.provider.get()?;
        Some(Costs::new(provider, self.settings()).forcing(*locked(&self.forced)))
    }

    /// The way to a segment of `rank`, which is also `mapped` here if it can be. Without `costs`,
    /// the provider's own operations are not used.
    pub fn target(
        &self,
        rank: usize,
        location: &Location,
        atomicity: Atomicity,
        mapped: Option<Segment>,
        costs: Option<Costs>,
    ) -> Target {
        // The CPU and the adapter share no order or atomicity, so such a window is never direct.
        let atomics = atomicity == Atomicity::Provider;
        let link = if atomics { Link::Fabric } else { self.directory.link_to(rank) };
        let settings = self.settings();
        let direct = mapped.filter(|segment| {
            segment.as_off_host().is_none()
                && link == Link::Ring
                && settings.path != Some(Path::Packed)
        });
        let reach = match (&direct, link, costs) {
            (Some(_), ..) => Reach::Mapped,
            (None, Link::Fabric, Some(costs)) if location.registered != 0 => {
                Reach::Registered { costs, atomics }
            }
            (None, Link::Ring, _) if location.address != 0 && settings.path.is_none() => {
                Reach::Registered { costs: Costs::of_kernel_copy(settings), atomics: false }
            }
            (None, ..) => Reach::Owner,
        };
        let bytes = direct.as_ref().map_or(location.bytes as usize, Segment::bytes);
        let base = if link == Link::Ring { location.address } else { location.base };
        let key = RemoteKey { key: location.key, base };
        Target { rank, bytes, atomicity, region: location.region, key, link, reach, direct }
    }
}
