//! Choosing a provider.

use super::family::Family;
use super::info::{Info, Query};
use super::{Limits, library::Library};
use crate::log::log;
use crate::{Error, ErrorKind, Result};
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::sync::Arc;

/// Endpoints limited to less, such as `efa-direct` with its single packets, are passed over.
const LEAST_MESSAGE_BYTES: usize = 1 << 20;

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
    /// The domain to use, such as `mlx5_0`, for providers that do not run over IP.
    pub interface: Option<String>,
}

impl Selection {
    fn address(&self) -> IpAddr {
        self.address.unwrap_or(Ipv4Addr::LOCALHOST.into())
    }
}

/// A provider on one interface, ready to open ports.
#[derive(Clone)]
pub struct Provider {
    pub(super) info: Arc<Info>,
    /// Where its ports must listen, if it runs over IP.
    pub(super) address: Option<IpAddr>,
    limits: Limits,
}

impl Provider {
    /// Loads libfabric if need be, and finds the provider that `selection` names, or the best.
    pub fn select(selection: &Selection) -> Result<Self> {
        let library = Library::load(selection.library.as_deref())?;
        let wanted = selection.provider.as_deref();
        let candidates = match wanted {
            None => {
                let mut names = names(library, None)?;
                names.retain(|name| Family::of(name).is_chosen_unasked());
                names
            }
            Some("tcp") => vec![if library.0.version() < (1, 18) { "net" } else { "tcp" }.into()],
            // `verbs` stands for `verbs;ofi_rxm`, but a misspelt layer stands for nothing.
            Some(wanted) => {
                let mut names = names(library, Some(wanted))?;
                names.retain(|name| name == wanted || name.split(';').next() == Some(wanted));
                names
            }
        };
        for name in &candidates {
            if let Some(provider) = Self::named(library, name, selection)? {
                log!(debug, name, domain = provider.info.domain_name(), "chose a provider");
                return Ok(provider);
            }
        }
        Err(not_found(library, selection, &candidates))
    }

    /// Every usable provider, best first, whichever one `selection` names.
    pub fn list(selection: &Selection) -> Result<Vec<Self>> {
        let library = Library::load(selection.library.as_deref())?;
        let names = names(library, None)?;
        names.iter().filter_map(|name| Self::named(library, name, selection).transpose()).collect()
    }

    /// The name that selects it.
    pub fn name(&self) -> &str {
        public_name(self.info.provider_name())
    }

    /// The adapter or interface that it runs on, for people to read.
    pub fn adapter(&self) -> String {
        self.info.domain_name().to_owned()
    }

    /// What it can do.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// The major and minor version of the libfabric that it belongs to.
    pub fn library_version(&self) -> (u32, u32) {
        self.info.library.0.version()
    }

    /// The provider that libfabric calls exactly `name`, with atomics if it has them.
    fn named(library: Library, name: &str, selection: &Selection) -> Result<Option<Self>> {
        let family = Family::of(name);
        let address = family.uses_ip().then(|| selection.address());
        let domain =
            selection.interface.as_deref().filter(|_| !family.uses_ip() && family != Family::Shm);
        for atomics in [true, false] {
            if atomics && !family.may_have_atomics() {
                continue;
            }
            let query = Query { provider: Some(name), source: address, atomics };
            let found = Info::query(library, query)?.into_iter().find(|info| {
                info.provider_name() == name
                    && domain.is_none_or(|domain| is_domain_of(info.domain_name(), domain))
                    && info.limits().message_bytes >= LEAST_MESSAGE_BYTES
            });
            if let Some(info) = found {
                return Ok(Some(Self { limits: info.limits(), info: Arc::new(info), address }));
            }
        }
        Ok(None)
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

/// Some providers append the endpoint type to the device's name, as in `efa_0-rdm`.
fn is_domain_of(domain: &str, interface: &str) -> bool {
    domain.strip_prefix(interface).is_some_and(|rest| rest.is_empty() || rest == "-rdm")
}

#[cold]
fn not_found(library: Library, selection: &Selection, candidates: &[String]) -> Error {
    let existing = names(library, None).unwrap_or_default();
    let (major, minor) = library.0.version();
    let choices: Vec<_> = existing.iter().map(|name| public_name(name)).collect();
    let choices = if choices.is_empty() { "none".into() } else { choices.join(", ") };
    let choices = format!("libfabric {major}.{minor} offers here: {choices}");
    let (kind, message) = match (
        candidates.iter().find(|name| existing.contains(name)),
        &selection.provider,
    ) {
        (Some(name), _) => {
            let place = match &selection.interface {
                Some(interface) if !Family::of(name).uses_ip() => {
                    format!("interface {interface:?}")
                }
                _ => format!("address {}", selection.address()),
            };
            let name = public_name(name);
            (
                ErrorKind::Setting,
                format!("provider {name} cannot use {place}; choose another interface"),
            )
        }
        (None, Some(wanted)) => (
            ErrorKind::Setting,
            format!("SATEEN_PROVIDER: there is no provider {wanted:?}; {choices}"),
        ),
        (None, None) => (
            ErrorKind::Fabric,
            format!(
                "found no RDMA or TCP provider; {choices}. Set SATEEN_PROVIDER, or unset FI_PROVIDER"
            ),
        ),
    };
    Error::new(kind, message)
}
