//! Runs a test at each level that this CPU has, and under each CPU profile.

use proptest::prelude::*;
use sateen_datatype::{CpuProfile, SimdLevel};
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
    if let Some(level) = SimdLevel::ALL.get(available.len()) {
        skip(Lack::Hardware, format_args!("the levels from {level} on, which this CPU lacks"));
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

/// Checks `property` at each level, on `cases` values that are dealt out among the profiles.
pub fn for_all_kernels<S: Strategy>(
    cases: u32,
    values: S,
    property: impl Fn(S::Value, &mut Noise),
) {
    on_every_level(|| {
        for_all(cases, (0..CpuProfile::ALL.len(), values, any::<u64>()), |(index, value, seed)| {
            CpuProfile::ALL[index].force();
            property(value, &mut Noise(seed));
        });
    });
}
