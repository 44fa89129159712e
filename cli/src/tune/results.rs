//! The sweep beside the planner's choices.

use sateen::Path;
use sateen_transport::fabric::Provider;
use sateen_transport::planner::{Costs, Reach};
use sateen_transport::settings::Settings;
use serde_json::json;

use super::sweep::Sample;
use crate::report::{self, Report, Table};

pub fn compare(provider: &Provider, settings: &Settings, samples: &[Sample]) -> Report {
    let reach = Reach::Registered { costs: Costs::new(provider, settings), atomics: false };
    let percent = |loss: f64| format!("{:.0}%", 100.0 * loss);
    let (mut table, mut rows, mut worst_loss) = (Table::with_numbers_from(1), Vec::new(), 0.0_f64);
    table.row(["operation", "size", "block", "native µs", "packed µs", "planned", "loss"]);
    for &Sample { ref case, native, packed, .. } in samples {
        let (bytes, planned) = (case.layout.bytes(), case.planned(&reach));
        let block_bytes = bytes / case.layout.block_count();
        let loss = if planned == Path::Native { native } else { packed } / native.min(packed) - 1.0;
        worst_loss = worst_loss.max(loss);
        table.row([
            case.operation.name().into(),
            report::size(bytes as u64),
            report::size(block_bytes as u64),
            report::three_digits(native * 1e6),
            report::three_digits(packed * 1e6),
            planned.to_string(),
            percent(loss),
        ]);
        rows.push(json!({
            "operation": case.operation.name(),
            "bytes": bytes,
            "block_bytes": block_bytes,
            "native_seconds": native,
            "packed_seconds": packed,
            "planned": planned.to_string(),
            "loss": loss,
        }));
    }
    let name = provider.name();
    let constants = match settings.native_bytes {
        Some(_) => "SATEEN_NATIVE_BYTES",
        None if settings.tuning.providers.contains_key(name) => "tuned",
        None => "built-in",
    };
    let mut text = format!(
        "{}\n  Over {name}, with {constants} constants, the planned path loses at most {} to the \
         faster one.\n",
        table.render(),
        percent(worst_loss)
    );
    if cfg!(debug_assertions) {
        text += "  This build is not optimised, so its times do not hold for one that is.\n";
    }
    let json = json!({
        "profile": env!("BUILD_PROFILE"),
        "provider": name,
        "constants": constants,
        "file": null,
        "unsupported": null,
        "devices": [],
        "results": rows,
        "worst_loss": worst_loss,
    });
    Report { text, json }
}
