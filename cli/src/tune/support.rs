//! Whether two sweeps support the constants fitted to them. Any times give some constants, and those
//! from noise can make a job many times slower.

use sateen_transport::planner::Prices;

use super::fit::{self, Point};

/// How far the sweeps may differ in the ratio of the paths' times, in the median case.
const MAX_SPREAD: f64 = 1.15;
/// How far they may differ in a threshold.
const MAX_DISAGREEMENT: f64 = 2.0;
/// The mean loss by which new constants may trail the present ones.
const TOLERANCE: f64 = 0.02;
/// A sweep that ends below this many KiB cannot show that the native path never pays.
const LARGE_KIB: f64 = 1024.0;

/// The reason, if they do not. `present` says which cases now go native.
pub fn check([first, second]: [&[Point]; 2], present: &[bool]) -> Result<(), String> {
    let ratio = |point: &Point| point.native / point.packed;
    let mut spreads =
        Vec::from_iter(first.iter().zip(second).map(|(a, b)| factor(ratio(a), ratio(b))));
    spreads.sort_by(f64::total_cmp);
    let spread = spreads[spreads.len() / 2];
    if spread > MAX_SPREAD {
        return Err(format!("two sweeps differ by {:.0}%", 100.0 * (spread - 1.0)));
    }

    let [one, other] = [first, second].map(fit::prices);
    let (smallest, largest) =
        (fit::shortest_operation(first), first.iter().map(|it| it.kib).fold(0.0, f64::max));
    // Beyond the sweep, all thresholds are alike.
    let thresholds = |prices: Prices| {
        [prices.start, prices.operation]
            .map(|price| (price / prices.packing).min(largest).max(smallest))
    };
    for (one, other) in thresholds(one).into_iter().zip(thresholds(other)) {
        if factor(one, other) > MAX_DISAGREEMENT {
            return Err(format!("two sweeps put a threshold at {one:.0} and at {other:.0} KiB"));
        }
    }
    if largest < LARGE_KIB && [one, other].into_iter().any(|it| thresholds(it)[0] == largest) {
        return Err("the sweep ends before the native path pays".into());
    }

    // Each fit is tried on the sweep that it has not seen.
    let tried = |prices, points: &[Point]| {
        mean_loss(points, &Vec::from_iter(points.iter().map(|it| it.goes_native(prices))))
    };
    let new =
        (tried(fit::refined(one, first), second) + tried(fit::refined(other, second), first)) / 2.0;
    let old = (mean_loss(first, present) + mean_loss(second, present)) / 2.0;
    if new > old + TOLERANCE {
        let [new, old] = [new, old].map(|loss| 100.0 * loss);
        return Err(format!("new constants would lose {new:.0}%, and the present ones {old:.0}%"));
    }
    Ok(())
}

fn factor(one: f64, other: f64) -> f64 {
    (one / other).max(other / one)
}

fn mean_loss(points: &[Point], goes_native: &[bool]) -> f64 {
    let loss = |(it, &native): (&Point, &bool)| it.loss(native);
    points.iter().zip(goes_native).map(loss).sum::<f64>() / points.len() as f64
}

#[cfg(test)]
mod tests {
    use testkit::Noise;

    use super::*;

    const TCP: Prices = Prices { start: 3500.0, operation: 16000.0, packing: 140.0 };
    /// The operations and the KiB of the quick sweep, over a provider that takes four blocks at once.
    const QUICK: [(f64, f64); 6] =
        [(1.0, 8.0), (4.0, 64.0), (1.0, 64.0), (16.0, 256.0), (2.0, 256.0), (1.0, 256.0)];

    /// Each time is up to `percent` too long.
    fn sweep(prices: Prices, percent: usize, noise: &mut Noise) -> [Point; 6] {
        QUICK.map(|(operations, kib)| {
            let mut disturbed = |time: f64| time * (1.0 + noise.below(percent + 1) as f64 / 100.0);
            let exact = Point::modelled(prices, operations, kib);
            Point { native: disturbed(exact.native), packed: disturbed(exact.packed), ..exact }
        })
    }

    fn verdict(prices: Prices, percent: usize, seed: u64) -> Result<Prices, String> {
        let mut noise = Noise(seed);
        let [first, second] = [(); 2].map(|()| sweep(prices, percent, &mut noise));
        let all = [first, second].concat();
        check([&first, &second], &[false; 6]).map(|()| fit::refined(fit::prices(&all), &all))
    }

    #[test]
    fn quiet_sweeps_pass_and_noisy_ones_never_give_harmful_constants() {
        for seed in 0..20 {
            assert_eq!(verdict(TCP, 2, seed).err(), None);
            assert!(verdict(TCP, 200, seed).is_err(), "seed {seed}");
            if let Ok(Prices { operation, packing, .. }) = verdict(TCP, 30, seed) {
                assert!(
                    factor(operation / packing, TCP.operation / TCP.packing) < 2.0,
                    "seed {seed}"
                );
            }
        }
    }

    #[test]
    fn a_short_sweep_cannot_rule_out_the_native_path() {
        let refusal = verdict(Prices { packing: 5.0, ..TCP }, 0, 0).unwrap_err();
        assert!(refusal.contains("ends before"), "{refusal}");
    }

    #[test]
    fn constants_that_choose_worse_than_the_present_ones_are_refused() {
        let mut points = sweep(TCP, 0, &mut Noise(0));
        // No prices can say that the smallest transfer alone is much faster native.
        points[0].native /= 3.0;
        let best = points.map(|it| it.native < it.packed);
        let refusal = check([&points, &points], &best).unwrap_err();
        assert!(refusal.contains("and the present ones 0%"), "{refusal}");
    }

    #[test]
    fn operations_far_shorter_than_any_measured_stay_packed() {
        let prices = verdict(Prices { operation: 0.0, ..TCP }, 0, 0).unwrap();
        assert!(!Point::modelled(prices, 1024.0, 1024.0).goes_native(prices), "{prices:?}");
    }
}
