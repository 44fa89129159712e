//! Fits the cost model to a sweep, by weighted least squares with no negative price.

use sateen_transport::planner::{Costs, Prices};

use super::sweep::Sample;

/// Passes of coordinate descent; three unknowns settle in far fewer.
const PASSES: usize = 2000;
/// The share of the shortest round trip that the native path must gain. A tie is better packed,
/// where a blocking put does not wait for the target, nor an operation for one that it overlaps.
const MARGIN: f64 = 0.1;
/// The price of an operation is refined by up to so many steps of this factor, either way.
const STEPS: i32 = 16;
const STEP: f64 = 1.07;

/// One case: its provider operations, its KiB, and its nanoseconds on each path.
#[derive(Clone, Copy)]
pub struct Point {
    pub operations: f64,
    pub kib: f64,
    pub native: f64,
    pub packed: f64,
}

impl Point {
    /// `costs` gives the provider's limits.
    pub fn of(Sample { case, native, packed, .. }: &Sample, costs: &Costs) -> Self {
        let operations = costs.operations(&case.origin, &case.layout) as f64;
        let kib = case.layout.bytes() as f64 / 1024.0;
        Self { operations, kib, native: native * 1e9, packed: packed * 1e9 }
    }

    /// The times that follow from `prices`, on a wire like TCP's.
    #[cfg(test)]
    pub fn modelled(
        Prices { start, operation, packing }: Prices,
        operations: f64,
        kib: f64,
    ) -> Self {
        let wire = 20_000.0 + 200.0 * kib;
        let native = wire + start + operation * (operations - 1.0);
        Self { operations, kib, native, packed: wire + packing * kib }
    }

    pub fn goes_native(&self, Prices { start, operation, packing }: Prices) -> bool {
        self.kib * packing >= start + (self.operations - 1.0) * operation
    }

    /// The share by which a path is slower than the faster one.
    pub fn loss(&self, goes_native: bool) -> f64 {
        (if goes_native { self.native } else { self.packed }) / self.native.min(self.packed) - 1.0
    }

    /// What each price is multiplied by, in the native time less the packed.
    fn factors(&self) -> [f64; 3] {
        [1.0, self.operations - 1.0, -self.kib]
    }

    /// Errors count relative to the time, and most where the paths are close: only there can one
    /// change the choice.
    fn weight(&self) -> f64 {
        let (faster, slower) = (self.native.min(self.packed), self.native.max(self.packed));
        (faster / slower).powi(4) / slower.powi(2)
    }
}

/// The KiB in the shortest provider operation.
pub fn shortest_operation(points: &[Point]) -> f64 {
    points.iter().map(|point| point.kib / point.operations).fold(f64::MAX, f64::min)
}

pub fn prices(points: &[Point]) -> Prices {
    let mut prices = [0.0; 3];
    for which in (0..prices.len()).cycle().take(PASSES * prices.len()) {
        let (mut pull, mut stiffness) = (0.0, f64::MIN_POSITIVE);
        for point in points {
            let (factors, weight) = (point.factors(), point.weight());
            let predicted: f64 = factors.iter().zip(prices).map(|(f, price)| f * price).sum();
            pull += weight * factors[which] * (point.native - point.packed - predicted);
            stiffness += weight * factors[which].powi(2);
        }
        prices[which] = (prices[which] + pull / stiffness).clamp(0.0, Prices::MAX);
    }
    prices[0] += MARGIN * points.iter().map(|point| point.packed).fold(Prices::MAX, f64::min);
    rounded(prices, points)
}

/// The `fitted` prices with the nearest price of an operation that loses least. Times are not quite
/// linear, so the best line through them can put the threshold a block size too low or too high.
pub fn refined(fitted: Prices, points: &[Point]) -> Prices {
    /// The square of a loss of 5%. A smaller gain may be noise.
    const MIN_GAIN: f64 = 0.0025;
    let Prices { start, operation, packing } = fitted;
    let loss = |prices: &Prices| -> f64 {
        points.iter().map(|point| point.loss(point.goes_native(*prices)).powi(2)).sum()
    };
    (1..=STEPS)
        .flat_map(|steps| [steps, -steps])
        .map(|steps| rounded([start, operation * STEP.powi(steps), packing], points))
        .fold(
            fitted,
            |best, other| if loss(&other) + MIN_GAIN < loss(&best) { other } else { best },
        )
}

fn rounded(mut prices: [f64; 3], points: &[Point]) -> Prices {
    // Nothing shows that much shorter operations would pay.
    prices[1] = prices[1].max(prices[2] * shortest_operation(points) / 2.0).min(Prices::MAX);
    let [start, operation, packing] = prices.map(|price| (price * 10.0).round() / 10.0);
    Prices { start, operation, packing }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fitted(behind: Prices) -> Prices {
        let cases = [(1.0, 8.0), (1.0, 64.0), (4.0, 64.0), (2.0, 256.0), (64.0, 1024.0)];
        prices(&cases.map(|(operations, kib)| Point::modelled(behind, operations, kib)))
    }

    #[test]
    fn the_prices_behind_a_sweep_are_found_and_none_is_negative() {
        let prices = Prices { start: 3000.0, operation: 15000.0, packing: 180.5 };
        let margin = 2304.4;
        assert_eq!(fitted(prices), Prices { start: 3000.0 + margin, ..prices });
        assert_eq!(fitted(Prices { start: -3000.0, ..prices }).start, margin);
        assert_eq!(fitted(Prices { packing: -50.0, ..prices }).packing, 0.0);
    }

    #[test]
    fn refining_moves_a_threshold_only_to_choose_better() {
        let prices = Prices { start: 1500.0, operation: 6000.0, packing: 75.0 };
        let mut points = [16.0, 8.0, 4.0, 1.0].map(|count| Point::modelled(prices, count, 1024.0));
        assert_eq!(refined(prices, &points), prices);
        points[1].native = 1.2 * points[1].packed;
        let better = refined(prices, &points);
        assert_eq!(points.map(|it| it.goes_native(better)), [false, false, true, true]);
    }
}
