//! Runs a test at each level that this CPU has, and under each CPU profile and tactic.

use proptest::prelude::*;
use sateen_datatype::{CpuProfile, SimdLevel, raw};
use testkit::{Lack, Noise, for_all, is_rerun, rerun_alone, skip};

/// Runs `body`, which is all of the calling test, in a process of its own for each level.
pub fn on_every_level(body: impl FnOnce()) {
    if is_rerun() {
        let wanted = std::env::var("SATEEN_SIMD").unwrap();
        assert_eq!(SimdLevel::current().unwrap().to_string(), wanted);
        return body();
    }
    let available = SimdLevel::available();
    for level in &available {
        rerun_alone(&[("SATEEN_SIMD", &level.to_string())]);
    }
    if cfg!(target_arch = "x86_64") && !available.contains(&SimdLevel::Avx512Vbmi) {
        let best = available[available.len() - 1];
        skip(Lack::Hardware, format_args!("the levels above {best}, which this CPU lacks"));
    }
}

/// [`on_every_level`], once under each profile.
pub fn on_every_profile(body: impl Fn()) {
    on_every_level(|| {
        for profile in CpuProfile::ALL {
            eprintln!("under the profile {profile}");
            profile.force();
            body();
        }
    });
}

/// Checks `property` at each level, on `cases` values that are dealt out among the profiles. Half
/// choose their own tactic, and the others are given one.
pub fn for_all_kernels<S: Strategy>(
    cases: u32,
    values: S,
    property: impl Fn(S::Value, &mut Noise),
) {
    on_every_level(|| {
        let kernels = (0..CpuProfile::ALL.len(), prop::option::of(0..raw::TACTICS));
        for_all(cases, (kernels, values, any::<u64>()), |((profile, tactic), value, seed)| {
            CpuProfile::ALL[profile].force();
            raw::force_tactic(tactic);
            property(value, &mut Noise(seed));
        });
    });
}
