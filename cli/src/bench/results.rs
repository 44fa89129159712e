//! The measured times, as a table and as JSON.

use serde_json::{Value, json};

use super::cases::Case;
use super::route::Route;
use crate::report::{self, Table};

pub struct Results {
    pub cases: Vec<Case>,
    /// Each route with the seconds of each case, if that can take it.
    pub columns: Vec<(Route, Vec<Option<f64>>)>,
}

impl Results {
    pub fn text(&self) -> String {
        let mut table = Table::with_numbers_from(2);
        let mut heading = |labels: [&str; 3], cell: fn(&Route) -> String| {
            let cells = self.columns.iter().map(|(route, _)| format!("{}  ", cell(route)));
            table.row(labels.map(String::from).into_iter().chain(cells));
        };
        heading([""; 3], |route| route.transport.clone());
        heading([""; 3], |route| route.path.to_string());
        heading(["operation", "layout", "size"], |_| format!("µs {:>6}", "MB/s"));
        for (index, case) in self.cases.iter().enumerate() {
            let bytes = case.layout.bytes();
            let cells = self.columns.iter().map(|(route, seconds)| {
                let [time, rate] = seconds[index].map_or(["-"; 2].map(Into::into), |seconds| {
                    [seconds * 1e6, bytes as f64 / seconds / 1e6].map(report::three_digits)
                });
                format!("{time} {rate:>6} {}", if route.is_planned(case) { '*' } else { ' ' })
            });
            let labels =
                [case.operation.name().into(), case.name.into(), report::size(bytes as u64)];
            table.row(labels.into_iter().chain(cells));
        }
        let caveat = if cfg!(debug_assertions) { "  This build is not optimised.\n" } else { "" };
        format!(
            "{}\n  One operation and its flush, between two ranks on this host; all data and paths checked.\n  \
             * marks the path that Sateen picks by itself.\n{caveat}",
            table.render()
        )
    }

    pub fn json(&self) -> Value {
        let rows = self.columns.iter().flat_map(|(route, seconds)| {
            self.cases.iter().zip(seconds).filter_map(move |(case, &seconds)| {
                Some(json!({
                    "operation": case.operation.name(),
                    "layout": case.name,
                    "descriptor": case.layout.to_string(),
                    "bytes": case.layout.bytes(),
                    "transport": route.transport,
                    "path": route.path.to_string(),
                    "planned": route.is_planned(case),
                    "seconds": seconds?,
                    "bytes_per_second": case.layout.bytes() as f64 / seconds?,
                }))
            })
        });
        Value::from_iter(rows)
    }
}
