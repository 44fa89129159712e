//! Which instruction set and which [`CpuProfile`] the kernels use, chosen once.

use std::{fmt, sync::OnceLock};

use crate::error::{error, refuse};
use crate::{CpuProfile, Error, Result};

/// A set of kernels, named after the instructions that it needs. All give the same results.
///
/// ```
/// use sateen_datatype::SimdLevel;
///
/// assert!(SimdLevel::available().contains(&SimdLevel::current()?));
/// # Ok::<(), sateen_datatype::Error>(())
/// ```
#[non_exhaustive]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SimdLevel {
    /// What every CPU of the build's target has.
    Portable,
    /// AVX2 and BMI2.
    Avx2,
    /// AVX-512 F, BW, DQ and VL.
    Avx512,
    /// AVX-512 with VBMI, which permutes single bytes.
    Avx512Vbmi,
    /// 64-bit Arm's NEON.
    Neon,
}

impl SimdLevel {
    /// Every level, whether or not this CPU has it. Those of one architecture go from the slowest
    /// to the fastest.
    pub const ALL: &'static [SimdLevel] =
        &[Self::Portable, Self::Avx2, Self::Avx512, Self::Avx512Vbmi, Self::Neon];

    /// The levels that this CPU runs, from the slowest to the fastest.
    pub fn available() -> Vec<SimdLevel> {
        Self::ALL.iter().copied().filter(|level| level.is_available()).collect()
    }

    /// The level in use: the one that `SATEEN_SIMD` names, or else the fastest available.
    ///
    /// The variable is read once. A value that is unknown, or that this CPU lacks, is an error.
    #[inline]
    pub fn current() -> Result<SimdLevel> {
        let choice = choice();
        choice.refusal.as_ref().map_or(Ok(choice.level), |refusal| refuse(|| refusal.clone()))
    }

    /// Takes `setting` in place of the variable. After the first use of the level, only `auto` and
    /// the level in use are accepted.
    #[doc(hidden)]
    pub fn select(setting: &str) -> Result<()> {
        let Choice { level, refusal } = choose(setting, &Self::available());
        refusal.map_or(Ok(()), Err)?;
        CHOICE.get_or_init(|| {
            CpuProfile::detect().activate();
            Choice { level, refusal: None }
        });
        let in_use = Self::current()?;
        if in_use != level && letters(setting) == level.to_string() {
            let remedy = "set it before the first layout or job, or leave it at auto";
            return Err(error!(
                Setting,
                "SATEEN_SIMD={setting}, but this process uses {in_use}; {remedy}"
            ));
        }
        Ok(())
    }

    /// The level that kernels run, even if the setting was refused. It is always available.
    #[inline]
    pub(crate) fn active() -> SimdLevel {
        choice().level
    }

    #[cfg(target_arch = "x86_64")]
    pub(crate) fn is_available(self) -> bool {
        use std::is_x86_feature_detected as has;
        match self {
            Self::Portable => true,
            Self::Avx2 => has!("avx2") && has!("bmi2"),
            Self::Avx512 => {
                let base = Self::Avx2.is_available() && has!("fma") && has!("f16c");
                base && has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl")
            }
            Self::Avx512Vbmi => Self::Avx512.is_available() && has!("avx512vbmi"),
            Self::Neon => false,
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    pub(crate) fn is_available(self) -> bool {
        self == Self::Portable || self == Self::Neon && cfg!(target_arch = "aarch64")
    }
}

impl fmt::Display for SimdLevel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Portable => "portable",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
            Self::Avx512Vbmi => "avx512vbmi",
            Self::Neon => "neon",
        })
    }
}

impl CpuProfile {
    /// The profile in use, which is chosen by the CPU's maker and family.
    pub fn current() -> &'static CpuProfile {
        choice();
        Self::active()
    }

    /// For tests: every thread follows this profile from now on.
    #[doc(hidden)]
    pub fn force(&'static self) {
        choice();
        self.activate();
    }
}

struct Choice {
    level: SimdLevel,
    refusal: Option<Error>,
}

static CHOICE: OnceLock<Choice> = OnceLock::new();

#[inline]
fn choice() -> &'static Choice {
    CHOICE.get_or_init(|| {
        CpuProfile::detect().activate();
        let setting = std::env::var_os("SATEEN_SIMD").unwrap_or_default();
        choose(&setting.to_string_lossy(), &SimdLevel::available())
    })
}

/// The setting without what people write differently, as in `AVX-512`.
fn letters(setting: &str) -> String {
    setting.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "")
}

fn choose(setting: &str, available: &[SimdLevel]) -> Choice {
    let (best, name) = (available.last().copied().unwrap_or(SimdLevel::Portable), letters(setting));
    let problem = match SimdLevel::ALL.iter().find(|level| level.to_string() == name) {
        Some(&level) if available.contains(&level) => return Choice { level, refusal: None },
        None if matches!(&*name, "" | "auto") => return Choice { level: best, refusal: None },
        Some(_) => "needs instructions that this CPU lacks",
        None => "is not a level",
    };
    let names: Vec<_> = available.iter().map(SimdLevel::to_string).collect();
    let names = names.join(", ");
    let refusal = error!(Setting, "SATEEN_SIMD={setting} {problem}; use one of auto, {names}");
    Choice { level: best, refusal: Some(refusal) }
}

/// Runs `work` compiled for the active level, so that its loops use wide vectors. Mark it, and
/// what it calls, `#[inline(always)]`.
#[inline(always)]
pub(crate) fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if SimdLevel::active() != SimdLevel::Portable {
        #[target_feature(enable = "avx2,bmi2")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: every level above the portable one includes these features.
        return unsafe { with_avx2(work) };
    }
    work()
}

#[cfg(test)]
mod tests {
    use super::{SimdLevel::*, *};

    #[test]
    fn the_setting_forces_a_level_or_names_the_problem() {
        let outcome = |setting: &str| {
            let choice = choose(setting, &[Portable, Avx2]);
            (choice.level, choice.refusal.map(|refusal| refusal.to_string()))
        };
        assert_eq!(outcome(""), (Avx2, None));
        assert_eq!(outcome("auto"), (Avx2, None));
        assert_eq!(outcome("portable"), (Portable, None));
        assert_eq!(outcome(" Portable"), (Portable, None));
        let unknown = "SATEEN_SIMD=avx3 is not a level; use one of auto, portable, avx2";
        assert_eq!(outcome("avx3"), (Avx2, Some(unknown.into())));
        assert!(outcome("AVX-512").1.unwrap().contains("this CPU lacks"));
    }
}
