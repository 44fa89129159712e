//! Generates libfabric's types and constants from the system's headers. Nothing is linked.

use bindgen::callbacks::{IntKind, ParseCallbacks};
use std::{env, path::PathBuf, process::ExitCode};

const HEADERS: [&str; 7] =
    ["fabric", "fi_atomic", "fi_cm", "fi_domain", "fi_endpoint", "fi_errno", "fi_rma"];

/// Gives each macro the type of the field that it goes in, where bindgen would go by its value.
#[derive(Debug)]
struct MacroTypes;

impl ParseCallbacks for MacroTypes {
    fn int_macro(&self, name: &str, value: i64) -> Option<IntKind> {
        // Error numbers and `mr_mode` bits are small. Flags such as `FI_EVENT` and `FI_MR_DMABUF`
        // share their prefixes, but not their range.
        let is_int = (name.starts_with("FI_E") || name.starts_with("FI_MR_")) && value >> 16 == 0;
        Some(if is_int { IntKind::Int } else { IntKind::U64 })
    }
}

fn main() -> ExitCode {
    println!("cargo::rerun-if-env-changed=LIBFABRIC_INCLUDE_DIR");
    let includes = HEADERS.map(|header| format!("#include <rdma/{header}.h>\n")).concat();
    let bindings = bindgen::builder()
        .header_contents("libfabric.h", &includes)
        .clang_args(env::var("LIBFABRIC_INCLUDE_DIR").map(|folder| format!("-I{folder}")))
        .allowlist_type("fi_.*|fid.*")
        .allowlist_var("FI_.*")
        .blocklist_var("FI_ADDR_UNSPEC|FI_KEY_NOTAVAIL")
        .prepend_enum_name(false)
        .derive_default(true)
        .derive_debug(false)
        .generate_comments(false)
        .formatter(bindgen::Formatter::None)
        .parse_callbacks(Box::new(MacroTypes))
        .parse_callbacks(Box::new(bindgen::CargoCallbacks::new().rerun_on_header_files(false)))
        .generate();
    match bindings {
        Ok(bindings) => {
            let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
            bindings.write_to_file(folder.join("bindings.rs")).expect("OUT_DIR is writable");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!(
                "cannot read libfabric's headers: {error}\nInstall them (Debian: libfabric-dev), \
                 or set LIBFABRIC_INCLUDE_DIR to the folder that holds rdma/fabric.h."
            );
            ExitCode::FAILURE
        }
    }
}
