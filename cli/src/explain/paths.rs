//! Asks the planner which path each operation would take, for an allocated window with the
//! default options.

use sateen::{ErrorKind, JobOptions, Layout, Path};
use sateen_transport::fabric::Provider;
use sateen_transport::planner::{Access, Costs, Reach, plan};
use serde_json::json;

use crate::report::{Report, Table};

pub fn add(all: &mut Report, origin: &Layout, target: &Layout) -> sateen::Result<()> {
    let settings = JobOptions::from_environment().apply()?;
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
    let (mut table, mut rows) = (Table::new(), Vec::new());
    // An empty operation takes no path.
    for (provider, reach) in within_host.into_iter().chain(fabric).filter(|_| !target.is_empty()) {
        let route = provider.map_or("within a host".into(), |name| format!("over {name}"));
        for (operation, access) in operations {
            let plan = plan(&reach, access, origin, target);
            let reason = match reach {
                Reach::Owner => "SATEEN_PATH forces it".into(),
                _ => plan.to_string(),
            };
            table.row([&*route, operation, &plan.path.to_string(), &reason]);
            rows.push(json!({
                "route": if provider.is_some() { "fabric" } else { "host" },
                "provider": provider,
                "operation": operation,
                "path": plan.path.to_string(),
                "reason": reason,
            }));
        }
    }
    let note = match &provider {
        Err(error) => format!("  None through the fabric: {error}\n"),
        Ok(_) if rows.is_empty() => "  None: an empty operation sends nothing.\n".into(),
        Ok(_) => String::new(),
    };
    all.text += &format!("Paths\n{}{note}", table.render());
    all.json["paths"] = rows.into();
    all.json["fabric_error"] = json!(provider.err().map(|error| error.to_string()));
    Ok(())
}
