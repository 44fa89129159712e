//! Asks the planner which path each operation would take, for an allocated window with the
//! default options.

use sateen::{Error, ErrorKind, Layout, Path};
use sateen_transport::fabric::Provider;
use sateen_transport::planner::{Access, Costs, Reach, plan};

pub struct Choice {
    pub operation: &'static str,
    /// The provider that the data would pass through, unless both ranks are on one host.
    pub provider: Option<String>,
    pub path: Path,
    pub reason: String,
}

pub struct Paths {
    pub choices: Vec<Choice>,
    /// Why there is no choice that needs a provider.
    pub no_fabric: Option<Error>,
}

pub fn choose(origin: &Layout, target: &Layout) -> sateen::Result<Paths> {
    let settings = sateen::JobOptions::from_environment().apply()?;
    let provider = match Provider::select(&settings.selection(None)) {
        Err(error) if error.kind() == ErrorKind::Setting => return Err(error),
        provider => provider,
    };
    let fabric = provider.as_ref().ok().map(|provider| {
        let reach = Reach::Registered { costs: Costs::new(provider, &settings), atomics: false };
        (Some(provider.name()), reach)
    });
    let within_host = match settings.path {
        _ if !settings.shares_memory() => fabric.map(|(_, reach)| (None, reach)),
        Some(Path::Packed) => Some((None, Reach::Owner)),
        _ => Some((None, Reach::Mapped)),
    };

    let operations =
        [("put", Access::Write), ("get", Access::Read), ("accumulate", Access::Atomic)];
    let mut choices = Vec::new();
    // An empty operation takes no path.
    for (provider, reach) in within_host.into_iter().chain(fabric).filter(|_| !target.is_empty()) {
        choices.extend(operations.map(|(operation, access)| {
            let plan = plan(&reach, access, origin, target);
            let reason = match reach {
                Reach::Owner => "SATEEN_PATH forces it".into(),
                _ => plan.to_string(),
            };
            Choice { operation, provider: provider.map(Into::into), path: plan.path, reason }
        }));
    }
    Ok(Paths { choices, no_fabric: provider.err() })
}
