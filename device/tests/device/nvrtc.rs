//! Compiles for CUDA with the real NVRTC that `TEST_NVRTC` names. It needs no GPU.

use sateen_device::ErrorKind;
use sateen_device::raw::{Nvrtc, Variant};
use testkit::{Lack, skip};

use crate::{assert_fails, user_kernels};

fn nvrtc() -> Option<Nvrtc> {
    let Some(path) = std::env::var_os("TEST_NVRTC") else {
        skip(Lack::Software, "TEST_NVRTC names no CUDA compiler; see scripts/fetch-nvrtc");
        return None;
    };
    // SAFETY: the variable names NVRTC.
    Some(unsafe { Nvrtc::at(path.as_ref()) }.unwrap())
}

fn compile(nvrtc: &Nvrtc, source: &str) -> String {
    let compiled = nvrtc.compile(source, 90).unwrap_or_else(|why| panic!("{why}"));
    assert!(compiled.cubin.starts_with(b"\x7fELF") && compiled.ptx.ends_with(b"\0"));
    String::from_utf8(compiled.ptx).unwrap()
}

#[test]
fn every_variant_compiles_to_exact_arithmetic_and_wide_accesses() {
    let Some(nvrtc) = nvrtc() else { return };
    for variant in Variant::all() {
        let ptx = compile(&nvrtc, &variant.source());
        assert!(ptx.contains(".entry transfer("), "{variant:?}");
        // Without a rounding mode, the assembler may fuse a multiply and an add.
        let fused = ["fma.", "mad.rn", "add.f", "sub.f", "mul.f"];
        let slow = ["div.", "rem.", ".local"];
        for banned in fused.iter().chain(&slow).chain(&[".ftz", "atom.", "\tred."]) {
            assert!(!ptx.contains(banned), "{variant:?} has {banned}");
        }
        for access in ["ld.global.", "st.global."] {
            let types = ["v2.u64", "v4.u32", "v2.b64", "v4.b32"];
            let wide =
                |line: &str| line.contains(access) && types.iter().any(|it| line.contains(it));
            assert!(ptx.lines().any(wide), "{variant:?} has no 16-byte {access}");
        }
    }
}

#[test]
fn the_dialect_compiles_and_a_mistake_gives_the_log() {
    let Some(nvrtc) = nvrtc() else { return };
    let ptx = compile(&nvrtc, user_kernels::SOURCE);
    assert!(ptx.contains(".entry axpy(") && ptx.contains("bar.sync") && !ptx.contains("fma."));
    let broken = nvrtc.compile("\nKERNEL void f() { misspelt; }", 90);
    assert_fails(broken, ErrorKind::Compile, "kernel(2)");

    // As a device without double precision sees the source.
    let without = "#undef HAS_DOUBLES\n#define HAS_DOUBLES 0\n#define f64 missing\n";
    for variant in Variant::all().into_iter().filter(|it| it.source().contains("REPEATS 1")) {
        assert!(!compile(&nvrtc, &(without.to_owned() + &variant.source())).contains(".f64"));
    }
}
