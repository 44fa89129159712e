//! Choosing a provider.

use super::adapter::{self, Adapter, Locality};
use super::family::{Family, OLDEST_LIBRARY, is_unfit_fabric};
use super::info::{Info, Query};
use super::{Limits, library::Library};
use crate::host::addresses;
use crate::{Result, refuse};
use libfabric_sys as sys;
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::sync::Arc;

/// Endpoints limited to shorter messages are passed over.
const MIN_MESSAGE_BYTES: usize = 1 << 20;

/// What the user and the job's shape say about the provider to use.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The copy of libfabric to load in place of the system's.
    pub library: Option<PathBuf>,
    /// The provider's name; `tcp` is native TCP, whatever this version calls it. Without one,
    /// hardware comes first, then TCP.
    pub provider: Option<String>,
    /// The one address that IP providers listen on; 127.0.0.1 if absent.
    pub address: Option<IpAddr>,
    /// The adapter to use, by its device, its IP interface or its address.
    pub interface: Option<String>,
    /// Which adapters are near.
    pub locality: Locality,
}

impl Selection {
    fn address(&self) -> IpAddr {
        self.address.unwrap_or(Ipv4Addr::LOCALHOST.into())
    }

    /// libfabric's names for the providers that it allows, best first.
    fn names(&self, library: Library) -> Result<Vec<String>> {
        let version = library.0.version();
        let wanted = self.provider.as_deref();
        let mut names = match wanted {
            Some("tcp") => vec![if version < (1, 18) { "net" } else { "tcp" }.into()],
            _ => names(library, wanted)?,
        };
        names.retain(|name| match wanted {
            _ if version < Family::of(name).oldest_library() => false,
            None => Family::of(name).is_chosen_unasked(),
            // `verbs` stands for `verbs;ofi_rxm`, but a misspelt layer stands for nothing.
            Some(wanted) => {
                public_name(name) == wanted || name == wanted || is_layer_over(name, wanted)
            }
        });
        // A core provider with a way to its adapter never stands for a slower layer over it.
        if wanted.is_some() && names.iter().any(|name| Family::of(name).is_hardware()) {
            names.retain(|name| Family::of(name).is_hardware());
        }
        Ok(names)
    }
}

/// A provider on one adapter or interface, ready to open endpoints.
#[derive(Clone)]
pub struct Provider {
    pub(super) info: Arc<Info>,
    /// Where its endpoints must listen, if it runs over IP.
    pub(super) address: Option<IpAddr>,
    adapter: Adapter,
    pub(super) limits: Limits,
}

impl Provider {
    /// Loads libfabric if need be, and finds the provider that `selection` names, or the best.
    pub fn select(selection: &Selection) -> Result<Self> {
        match Self::on_adapters(selection)?.into_iter().next() {
            Some(best) => Ok(best),
            None => Self::in_software(selection),
        }
    }

    /// A provider for each RDMA adapter that `selection` allows, best first.
    pub fn on_adapters(selection: &Selection) -> Result<Vec<Self>> {
        let library = Library::load(selection.library.as_deref())?;
        let mut found = Vec::new();
        for name in selection.names(library)?.iter().filter(|name| Family::of(name).is_hardware()) {
            found.extend(Self::named(library, name, selection)?);
        }
        if let Some(name) = &selection.interface {
            let addresses = addresses::running()?;
            let is_named = |it: &Self| it.adapter.answers_to(name, &addresses);
            let named: Vec<_> = found.iter().filter(|it| is_named(it)).cloned().collect();
            let shares_device = |it: &Self| {
                named.iter().any(|named| it.info.family().also_drives(&named.adapter.device))
            };
            // An interface of no adapter's says nothing of those that need none.
            found.retain(|it| match named.is_empty() {
                true => it.adapter.address.is_none(),
                false => is_named(it) || shares_device(it),
            });
        }
        adapter::sort(&mut found, selection.locality, |it| (it.info.family(), &it.adapter));
        Ok(found)
    }

    /// The best provider that `selection` allows among those that need no adapter.
    pub(crate) fn in_software(selection: &Selection) -> Result<Self> {
        let library = Library::load(selection.library.as_deref())?;
        let candidates = selection.names(library)?;
        for name in candidates.iter().filter(|name| !Family::of(name).is_hardware()) {
            if let Some(provider) = Self::named(library, name, selection)?.into_iter().next() {
                return Ok(provider);
            }
        }
        not_found(library, selection, &candidates)
    }

    /// Every usable provider, best first, whichever one `selection` names. Each is listed once.
    pub fn list(selection: &Selection) -> Result<Vec<Self>> {
        let library = Library::load(selection.library.as_deref())?;
        let each = names(library, None)?
            .into_iter()
            .map(|name| Selection { provider: Some(name), ..selection.clone() });
        Ok(each.filter_map(|selection| Self::select(&selection).ok()).collect())
    }

    /// The name that selects it.
    pub fn name(&self) -> &str {
        public_name(self.info.provider_name())
    }

    /// Its place among the providers, for adapters of the same speed; lower is better.
    pub(crate) fn preference(&self) -> u8 {
        self.info.family() as u8
    }

    /// The adapter or interface that it runs on.
    pub fn adapter(&self) -> &Adapter {
        &self.adapter
    }

    /// What it can do.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// The major and minor version of the libfabric that it belongs to.
    pub fn library_version(&self) -> (u32, u32) {
        self.info.library.0.version()
    }

    /// The provider that libfabric calls exactly `name` on each of its adapters, with atomics if it
    /// has them.
    fn named(library: Library, name: &str, selection: &Selection) -> Result<Vec<Self>> {
        let family = Family::of(name);
        let address = family.uses_ip().then(|| selection.address());
        // The names of interfaces matter only to adapters; a rank short of descriptors cannot list them.
        let addresses = addresses::running().unwrap_or_default();
        let is_fit = |info: &Info| {
            info.provider_name() == name
                && !is_unfit_fabric(info.fabric_name())
                && info.link().is_none_or(|link| link.state != sys::FI_LINK_DOWN)
                && info.limits().message_bytes >= MIN_MESSAGE_BYTES
        };
        let mut found: Vec<Self> = Vec::new();
        for atomics in [true, false] {
            if !found.is_empty() || atomics && !family.may_have_atomics() {
                continue;
            }
            let query = Query { provider: Some(name), source: address, atomics };
            for info in Info::query(library, query)?.into_iter().filter(is_fit) {
                let (adapter, limits) = (Adapter::of(&info, &addresses), info.limits());
                if found.iter().all(|known| known.adapter != adapter) {
                    found.push(Self { info: Arc::new(info), address, adapter, limits });
                }
            }
        }
        // `verbs` lists a device once more for its link-local and its InfiniBand address.
        let addressed = found.iter().filter(|it| it.adapter.address.is_some());
        let addressed: Vec<_> = addressed.map(|it| it.adapter.device.clone()).collect();
        found.retain(|it| it.adapter.address.is_some() || !addressed.contains(&it.adapter.device));
        // Providers that Sateen does not know name their own domains.
        if let Some(interface) = selection.interface.as_ref().filter(|_| family == Family::Other) {
            found.retain(|it| it.adapter.answers_to(interface, &addresses));
        }
        Ok(found)
    }
}

impl std::fmt::Debug for Provider {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Provider").field(&self.name()).field(&self.limits).finish()
    }
}

/// libfabric's names for the providers that could serve, each once, best first.
fn names(library: Library, provider: Option<&str>) -> Result<Vec<String>> {
    let entries = Info::query(library, Query { provider, ..Query::default() })?;
    let mut names: Vec<_> = entries.iter().map(|info| info.provider_name().to_owned()).collect();
    names.sort_by_key(|name| (Family::of(name), name.clone()));
    names.dedup();
    Ok(names)
}

fn public_name(name: &str) -> &str {
    if Family::of(name) == Family::NativeTcp { "tcp" } else { name }
}

fn is_layer_over(name: &str, core: &str) -> bool {
    name.split(';').next() == Some(core)
}

#[cold]
fn not_found(library: Library, selection: &Selection, candidates: &[String]) -> Result<Provider> {
    let (major, minor) = library.0.version();
    if (major, minor) < OLDEST_LIBRARY {
        let oldest = format!("{}.{}", OLDEST_LIBRARY.0, OLDEST_LIBRARY.1);
        let remedy = format!("install {oldest} or later, or set SATEEN_LIBFABRIC to such a copy");
        refuse!(Fabric, "libfabric {major}.{minor} is too old; {remedy}");
    }
    let existing = names(library, None).unwrap_or_default();
    if let Some(name) = candidates.iter().find(|name| existing.contains(name)) {
        let place = match &selection.interface {
            Some(interface) if !Family::of(name).uses_ip() => format!("interface {interface:?}"),
            _ => format!("address {}", selection.address()),
        };
        let name = public_name(name);
        refuse!(Setting, "provider {name} cannot use {place}; choose another interface");
    }
    let choices: Vec<_> = existing.iter().map(|name| public_name(name)).collect();
    let choices = if choices.is_empty() { "none".into() } else { choices.join(", ") };
    let choices = format!("libfabric {major}.{minor} offers here: {choices}");
    if let Some(wanted) = &selection.provider {
        refuse!(Setting, "SATEEN_PROVIDER: there is no provider {wanted:?}; {choices}");
    }
    refuse!(
        Fabric,
        "found no RDMA or TCP provider; {choices}. Set SATEEN_PROVIDER, or unset FI_PROVIDER"
    )
}
