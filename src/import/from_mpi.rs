//! The importer for datatypes of the crate `mpi`.

use mpi::datatype::UncommittedDatatype;
use mpi::ffi::MPI_Datatype;
use sateen_datatype::Layout;
use sateen_transport::Result;

unsafe extern "C" {
    /// In `describe.c`. The caller frees `room`, which may be null.
    fn sateen_describe_for_rust(
        datatype: MPI_Datatype,
        words: &mut usize,
        room: &mut *mut libc::c_void,
    ) -> *const i64;
}

/// The layout of `count` of any MPI datatype, committed or not, while MPI is running.
///
/// If all its elements are of one type that Sateen has, so are the layout's. Otherwise they are
/// bytes. Nests of vectors and subarrays take constant time and memory.
pub fn layout_from_mpi(datatype: &impl UncommittedDatatype, count: usize) -> Result<Layout> {
    let (mut words, mut room) = (0, std::ptr::null_mut());
    // SAFETY: the datatype is live. The description is never null, has `words` numbers, and is not
    // used after its room is freed.
    unsafe {
        let description = sateen_describe_for_rust(datatype.as_raw(), &mut words, &mut room);
        let layout = super::import_layout(std::slice::from_raw_parts(description, words), count);
        libc::free(room);
        layout
    }
}
