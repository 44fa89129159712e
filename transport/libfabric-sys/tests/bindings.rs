//! The committed bindings are the ones that bindgen generates from libfabric 1.17's headers.

use bindgen::callbacks::{
    DeriveInfo, EnumVariantCustomBehavior, EnumVariantValue, IntKind, ParseCallbacks,
};
use testkit::{Lack, skip};

const UPDATE: &str = "UPDATE_BINDINGS=1 cargo test -p sateen-libfabric-sys";

const HEADERS: [&str; 7] =
    ["fabric", "fi_atomic", "fi_cm", "fi_domain", "fi_endpoint", "fi_errno", "fi_rma"];

/// The names that Sateen uses. bindgen adds the types that they refer to.
const USED: &str = "\
    FI_ADDR_STR FI_ASYNC_IOV FI_ATOMIC FI_ATOMIC_READ FI_ATOMIC_WRITE FI_AV_TABLE FI_BAND FI_BOR \
    FI_BUS_PCI FI_BXOR FI_COMPLETION FI_CONTEXT FI_CONTEXT2 FI_CQ_FORMAT_MSG FI_CSWAP \
    FI_DELIVERY_COMPLETE FI_DOUBLE FI_DOUBLE_COMPLEX FI_EAGAIN FI_EAVAIL FI_EINTR FI_EINVAL \
    FI_ENABLE FI_ENODATA FI_ENOKEY FI_ENOSYS FI_EOVERRUN FI_EP_RDM FI_ETIMEDOUT FI_FLOAT \
    FI_FLOAT_COMPLEX FI_GETWAIT FI_INJECT_COMPLETE FI_INT16 FI_INT32 FI_INT64 FI_INT8 FI_LAND \
    FI_LINK_DOWN FI_LOCAL_COMM FI_LOR FI_LXOR FI_MAJOR_VERSION FI_MAX FI_MIN FI_MINOR_VERSION \
    FI_MR_ALLOCATED FI_MR_ENDPOINT FI_MR_LOCAL FI_MR_PROV_KEY FI_MR_VIRT_ADDR FI_MSG \
    FI_OPT_ENDPOINT FI_PROD FI_READ FI_RECV FI_REMOTE_COMM FI_REMOTE_READ FI_REMOTE_WRITE FI_RMA \
    FI_RM_ENABLED FI_SEND FI_SOCKADDR FI_SOCKADDR_IN FI_SOCKADDR_IN6 FI_SOURCE FI_SUM \
    FI_THREAD_DOMAIN FI_TRANSMIT FI_UINT16 FI_UINT32 FI_UINT64 FI_UINT8 FI_WAIT_FD FI_WAIT_NONE \
    FI_WAIT_SET FI_WRITE fi_addr_t fi_av_attr fi_context2 fi_cq_attr fi_cq_err_entry \
    fi_cq_msg_entry fi_datatype fi_eq_attr fi_eq_err_entry fi_fabric_attr fi_info fi_ioc \
    fi_link_attr fi_msg fi_msg_atomic fi_msg_rma fi_op fi_pci_attr fi_rma_ioc fi_rma_iov \
    fi_wait_attr fid fid_av fid_cq fid_domain fid_ep fid_eq fid_fabric fid_mr fid_wait iovec";

/// Types that only unused table entries point to. They become `c_void`.
const UNUSED: &str = "\
    fi_atomic_attr fi_av_set_attr fi_cntr_attr fi_collective_attr fi_mr_attr fi_ops_collective \
    fi_ops_tagged fi_poll_attr fid_av_set fid_cntr fid_mc fid_pep fid_poll fid_stx";

/// The structs that Sateen makes by `Default`.
const ZEROED: &str = "\
    fi_av_attr fi_context2 fi_cq_attr fi_cq_err_entry fi_eq_attr fi_eq_err_entry fi_ioc fi_rma_ioc \
    fi_rma_iov iovec";

/// The structs that libfabric allocates, which may be shorter than in these headers.
const NEVER_COPIED: &str = "fi_ops.*|fid.*|fi_info|fi_(tx|rx|ep|domain|fabric|device)_attr";

/// Gives each macro the type of the field that it goes in, where bindgen would go by its value, and
/// leaves out the enumerators that are not used.
#[derive(Debug)]
struct Constants;

impl ParseCallbacks for Constants {
    fn int_macro(&self, name: &str, value: i64) -> Option<IntKind> {
        // Error numbers and `mr_mode` bits are small. Flags such as `FI_EVENT` and `FI_MR_DMABUF`
        // share their prefixes, but not their range.
        let is_int = (name.starts_with("FI_E") || name.starts_with("FI_MR_")) && value >> 16 == 0;
        Some(if is_int { IntKind::Int } else { IntKind::U64 })
    }

    fn add_derives(&self, info: &DeriveInfo<'_>) -> Vec<String> {
        ZEROED.split(' ').filter(|&name| name == info.name).map(|_| "Default".into()).collect()
    }

    fn enum_variant_behavior(
        &self,
        _: Option<&str>,
        name: &str,
        _: EnumVariantValue,
    ) -> Option<EnumVariantCustomBehavior> {
        (!USED.split(' ').any(|used| used == name)).then_some(EnumVariantCustomBehavior::Hide)
    }
}

fn generate() -> String {
    let includes = HEADERS.map(|header| format!("#include <rdma/{header}.h>\n")).concat();
    let builder = bindgen::builder()
        .header_contents("libfabric.h", &includes)
        .clang_args(std::env::var("LIBFABRIC_INCLUDE_DIR").map(|folder| format!("-I{folder}")))
        .allowlist_item(USED.replace(' ', "|"))
        .opaque_type(UNUSED.replace(' ', "|"))
        .blocklist_type(UNUSED.replace(' ', ".*|"))
        .no_copy(NEVER_COPIED)
        .ignore_functions()
        .disable_header_comment()
        .raw_line(format!("// Generated from libfabric's headers by `{UPDATE}`.\n\nuse std::ffi;"))
        .raw_line(
            UNUSED
                .split(' ')
                .map(|name| format!("\npub type {name} = ffi::c_void;"))
                .collect::<String>(),
        )
        .ctypes_prefix("ffi")
        .rust_target("1.85".parse().unwrap())
        .prepend_enum_name(false)
        .derive_debug(false)
        .generate_comments(false)
        .layout_tests(false)
        .parse_callbacks(Box::new(Constants));
    let remedy = "install libfabric's headers, or name their folder in LIBFABRIC_INCLUDE_DIR";
    builder.generate().expect(remedy).to_string()
}

/// `source` without what depends on the version of rustfmt.
fn unformatted(source: &str) -> String {
    source.replace(|c: char| c.is_whitespace() || c == ',', "")
}

/// The major and minor version of the headers behind `source`.
fn version(source: &str) -> [u32; 2] {
    let source = unformatted(source);
    ["FI_MAJOR_VERSION:u64=", "FI_MINOR_VERSION:u64="].map(|name| {
        let (_, rest) = source.split_once(name).unwrap();
        rest.split_once(';').unwrap().0.parse().unwrap()
    })
}

#[test]
fn bindings_are_up_to_date() {
    let (path, generated) = (concat!(env!("CARGO_MANIFEST_DIR"), "/src/generated.rs"), generate());
    let update = std::env::var_os("UPDATE_BINDINGS").is_some();
    // Later headers have longer structs than the symbol versions that `Library` loads.
    let [major, minor] = version(&generated);
    if [major, minor] != [1, 17] {
        let reason = format!("the bindings need libfabric 1.17's headers, not {major}.{minor}'s");
        assert!(!update, "{reason}");
        return skip(Lack::Software, reason);
    }
    if update {
        std::fs::write(path, &generated).unwrap();
    }
    let committed = std::fs::read_to_string(path).unwrap();
    assert!(unformatted(&committed) == unformatted(&generated), "{path} is stale: run `{UPDATE}`");
}
