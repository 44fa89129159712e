//! The `static inline` functions of libfabric's headers, which call through an object's tables.

use crate::*;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

/// Defines `name(object, arguments…)` as `object->table->entry(object, arguments…)`.
macro_rules! through_table {
    ($($name:ident = $table:ident.$entry:ident($object:ty $(, $argument:ident: $type:ty)*) -> $result:ty;)*) => {$(
        #[doc = concat!("libfabric's `", stringify!($name), "`; `-FI_ENOSYS` if the provider has none.")]
        ///
        /// # Safety
        /// The object is open, and the arguments are what libfabric's manual asks for.
        #[inline]
        #[allow(clippy::too_many_arguments)]
        pub unsafe fn $name(object: *mut $object $(, $argument: $type)*) -> $result {
            // SAFETY: an open object's tables are valid or null; the caller answers for the rest.
            unsafe {
                let table = (*object).$table;
                match if table.is_null() { None } else { (*table).$entry } {
                    Some(entry) => entry(object.cast() $(, $argument)*),
                    None => -FI_ENOSYS as $result,
                }
            }
        }
    )*};
}

through_table! {
    fi_close = ops.close(fid) -> c_int;
    fi_control = ops.control(fid, command: c_int, argument: *mut c_void) -> c_int;
    fi_bind = ops.bind(fid, other: *mut fid, flags: u64) -> c_int;

    fi_domain = ops.domain(fid_fabric, info: *mut fi_info, domain: *mut *mut fid_domain, context: *mut c_void) -> c_int;
    fi_eq_open = ops.eq_open(fid_fabric, attributes: *mut fi_eq_attr, eq: *mut *mut fid_eq, context: *mut c_void) -> c_int;
    fi_eq_readerr = ops.readerr(fid_eq, entry: *mut fi_eq_err_entry, flags: u64) -> isize;
    fi_wait_open = ops.wait_open(fid_fabric, attributes: *mut fi_wait_attr, set: *mut *mut fid_wait) -> c_int;
    fi_wait = ops.wait(fid_wait, milliseconds: c_int) -> c_int;
    fi_trywait = ops.trywait(fid_fabric, objects: *mut *mut fid, count: c_int) -> c_int;

    fi_av_open = ops.av_open(fid_domain, attributes: *mut fi_av_attr, av: *mut *mut fid_av, context: *mut c_void) -> c_int;
    fi_cq_open = ops.cq_open(fid_domain, attributes: *mut fi_cq_attr, cq: *mut *mut fid_cq, context: *mut c_void) -> c_int;
    fi_endpoint = ops.endpoint(fid_domain, info: *mut fi_info, endpoint: *mut *mut fid_ep, context: *mut c_void) -> c_int;
    fi_mr_reg = mr.reg(fid_domain, start: *const c_void, bytes: usize, access: u64, offset: u64, key: u64, flags: u64, region: *mut *mut fid_mr, context: *mut c_void) -> c_int;

    fi_av_insert = ops.insert(fid_av, names: *const c_void, count: usize, addresses: *mut fi_addr_t, flags: u64, context: *mut c_void) -> c_int;

    fi_cq_read = ops.read(fid_cq, entries: *mut c_void, count: usize) -> isize;
    fi_cq_readerr = ops.readerr(fid_cq, entry: *mut fi_cq_err_entry, flags: u64) -> isize;

    fi_getopt = ops.getopt(fid_ep, level: c_int, option: c_int, value: *mut c_void, bytes: *mut usize) -> c_int;
    fi_getname = cm.getname(fid_ep, name: *mut c_void, bytes: *mut usize) -> c_int;
    fi_recv = msg.recv(fid_ep, start: *mut c_void, bytes: usize, descriptor: *mut c_void, from: fi_addr_t, context: *mut c_void) -> isize;
    fi_sendmsg = msg.sendmsg(fid_ep, message: *const fi_msg, flags: u64) -> isize;
    fi_inject = msg.inject(fid_ep, start: *const c_void, bytes: usize, to: fi_addr_t) -> isize;
    fi_readmsg = rma.readmsg(fid_ep, message: *const fi_msg_rma, flags: u64) -> isize;
    fi_writemsg = rma.writemsg(fid_ep, message: *const fi_msg_rma, flags: u64) -> isize;

    fi_atomicmsg = atomic.writemsg(fid_ep, message: *const fi_msg_atomic, flags: u64) -> isize;
    fi_fetch_atomicmsg = atomic.readwritemsg(fid_ep, message: *const fi_msg_atomic, results: *mut fi_ioc, result_descriptors: *mut *mut c_void, result_count: usize, flags: u64) -> isize;
    fi_compare_atomicmsg = atomic.compwritemsg(fid_ep, message: *const fi_msg_atomic, compares: *const fi_ioc, compare_descriptors: *mut *mut c_void, compare_count: usize, results: *mut fi_ioc, result_descriptors: *mut *mut c_void, result_count: usize, flags: u64) -> isize;
    fi_atomicvalid = atomic.writevalid(fid_ep, datatype: fi_datatype, op: fi_op, count: *mut usize) -> c_int;
    fi_fetch_atomicvalid = atomic.readwritevalid(fid_ep, datatype: fi_datatype, op: fi_op, count: *mut usize) -> c_int;
    fi_compare_atomicvalid = atomic.compwritevalid(fid_ep, datatype: fi_datatype, op: fi_op, count: *mut usize) -> c_int;
}

/// libfabric's `fi_enable` and `fi_mr_enable`, as [`fi_bind`] is `fi_ep_bind` and `fi_mr_bind`.
///
/// # Safety
/// `object` is an open endpoint or memory region.
#[inline]
pub unsafe fn fi_enable(object: *mut fid) -> c_int {
    // SAFETY: the caller's promise; this command takes no argument.
    unsafe { fi_control(object, FI_ENABLE as c_int, null_mut()) }
}
