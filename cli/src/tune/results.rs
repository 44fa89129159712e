//! The sweep beside the planner's choices, as a table and as JSON.

use std::path::PathBuf;

use sateen::Path;
use sateen_transport::fabric::Provider;
use sateen_transport::planner::{Costs, Reach};
use sateen_transport::settings::Settings;
use serde_json::{Value, json};

use super::sweep::Sample;
use crate::report::{self, Table};

pub struct Results {
    provider: String,
    /// Where the planner's thresholds come from.
    constants: &'static str,
    rows: Vec<Row>,
    saved: Option<PathBuf>,
}

struct Row {
    sample: Sample,
    planned: Path,
    /// The planned path's time over the faster one's, less 1.
    loss: f64,
}

impl Row {
    fn block_bytes(&self) -> usize {
        self.sample.case.layout.bytes() / self.sample.case.layout.block_count()
    }
}

impl Results {
    pub fn new(
        provider: &Provider,
        settings: &Settings,
        samples: Vec<Sample>,
        saved: Option<PathBuf>,
    ) -> Self {
        let reach = Reach::Registered { costs: Costs::new(provider, settings), atomics: false };
        let row = |sample: Sample| {
            let planned = sample.case.planned(&reach);
            let seconds = if planned == Path::Native { sample.native } else { sample.packed };
            Row { planned, loss: seconds / sample.native.min(sample.packed) - 1.0, sample }
        };
        let constants = match settings.native_bytes {
            Some(_) => "SATEEN_NATIVE_BYTES",
            None if settings.tuning.providers.contains_key(provider.name()) => "tuned",
            None => "built-in",
        };
        let rows = samples.into_iter().map(row).collect();
        Self { provider: provider.name().into(), constants, rows, saved }
    }

    fn worst_loss(&self) -> f64 {
        self.rows.iter().map(|row| row.loss).fold(0.0, f64::max)
    }

    pub fn text(&self) -> String {
        let percent = |loss: f64| format!("{:.0}%", 100.0 * loss);
        let mut table = Table::with_numbers_from(1);
        table.row(["operation", "size", "block", "native µs", "packed µs", "planned", "loss"]);
        for row @ Row { sample: Sample { case, native, packed }, planned, loss } in &self.rows {
            table.row([
                case.operation.name().into(),
                report::size(case.layout.bytes() as u64),
                report::size(row.block_bytes() as u64),
                report::three_digits(native * 1e6),
                report::three_digits(packed * 1e6),
                planned.to_string(),
                percent(*loss),
            ]);
        }
        let Self { provider, constants, .. } = self;
        let mut text = format!(
            "{}\n  Over {provider}, with {constants} constants, the planned path loses at most {} \
             to the faster one.\n",
            table.render(),
            percent(self.worst_loss())
        );
        if cfg!(debug_assertions) {
            text += "  This build is not optimised, so its times do not hold for one that is.\n";
        }
        if let Some(file) = &self.saved {
            text += &format!("  Saved. Jobs use it with SATEEN_TUNING={}\n", file.display());
        }
        text
    }

    pub fn json(&self) -> Value {
        let row = |row: &Row| {
            json!({
                "operation": row.sample.case.operation.name(),
                "bytes": row.sample.case.layout.bytes(),
                "block_bytes": row.block_bytes(),
                "native_seconds": row.sample.native,
                "packed_seconds": row.sample.packed,
                "planned": row.planned.to_string(),
                "loss": row.loss,
            })
        };
        json!({
            "profile": env!("BUILD_PROFILE"),
            "provider": self.provider,
            "constants": self.constants,
            "file": self.saved.as_ref().map(|file| file.to_string_lossy()),
            "results": Value::from_iter(self.rows.iter().map(row)),
            "worst_loss": self.worst_loss(),
        })
    }
}
