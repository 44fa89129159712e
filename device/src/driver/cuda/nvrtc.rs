//! NVRTC, CUDA's run-time compiler, as NVIDIA's `nvrtc.h` declares it. It needs no GPU.

use std::ffi::{CStr, CString, c_char};
use std::path::{Path, PathBuf};
use std::{ptr::null, sync::OnceLock};

use crate::driver::library::{call, functions};
use crate::driver::{Object, text};
use crate::{Result, error::error};

const PRELUDE: &str = include_str!("../../simt/cuda.h");
const NVRTC_ERROR_COMPILATION: i32 = 6;

/// Each major version of CUDA, from the newest, and the name of its library.
const LIBRARIES: [(i32, &str); 3] =
    [(13, "libnvrtc.so.13"), (12, "libnvrtc.so.12"), (11, "libnvrtc.so.11.2")];

type Strings = *const *const c_char;
/// Stores a program's output, or its size.
type Getter<T> = unsafe extern "C" fn(usize, *mut T) -> i32;

functions! {
    Api {
        fn nvrtcGetErrorString(i32) -> *const c_char;
        fn nvrtcGetNumSupportedArchs(*mut i32);
        fn nvrtcGetSupportedArchs(*mut i32);
        fn nvrtcCreateProgram(*mut usize, *const c_char, *const c_char, i32, Strings, Strings);
        fn nvrtcCompileProgram(usize, i32, Strings);
        fn nvrtcGetProgramLogSize(usize, *mut usize);
        fn nvrtcGetProgramLog(usize, *mut u8);
        fn nvrtcGetCUBINSize(usize, *mut usize);
        fn nvrtcGetCUBIN(usize, *mut u8);
        fn nvrtcGetPTXSize(usize, *mut usize);
        fn nvrtcGetPTX(usize, *mut u8);
        fn nvrtcDestroyProgram(*mut usize);
    }
}

impl Api {
    fn check(&self, call: &str, status: i32) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: the library returns a static string for any status.
        let name = unsafe { CStr::from_ptr((self.nvrtcGetErrorString)(status)) };
        Err(error!(Driver, "{call} failed with {}", name.to_string_lossy()))
    }
}

/// A loaded NVRTC.
pub struct Compiler(Api);

/// What NVRTC makes of a source.
pub struct Compiled {
    /// Assembly for the architecture and all later ones, with a final NUL.
    pub ptx: Vec<u8>,
    /// Machine code for just that architecture.
    pub cubin: Vec<u8>,
}

impl Compiler {
    /// Loads the library at `path`.
    ///
    /// # Safety
    /// If there is a library at `path`, it is NVRTC.
    pub unsafe fn at(path: &Path) -> Result<Self> {
        Api::load(path).map(Self).map_err(|why| error!(NoDriver, "no NVRTC ({why})"))
    }

    /// The newest NVRTC whose code a driver of this major version can load, and that still knows
    /// `architecture` if any does.
    pub(super) fn for_device(major: i32, architecture: i32) -> Result<&'static Self> {
        static COMPILERS: OnceLock<Vec<Compiler>> = OnceLock::new();
        let names = || LIBRARIES.iter().filter(|library| library.0 <= major).map(|pair| pair.1);
        let find = || {
            let homes = std::env::var_os("CUDA_HOME").into_iter().chain(["/usr/local/cuda".into()]);
            let folders = homes.map(|home| Path::new(&home).join("lib64"));
            let folders = Vec::from_iter([PathBuf::new()].into_iter().chain(folders));
            let load = |name| folders.iter().find_map(|folder| Self::in_folder(folder, name));
            names().filter_map(load).collect()
        };
        let all = COMPILERS.get_or_init(find);
        let fitting = all.iter().find(|compiler| compiler.nearest(architecture).is_ok());
        fitting.or(all.first()).ok_or_else(|| {
            error!(
                NoDriver,
                "no NVRTC, which compiles kernels for CUDA: the driver is for CUDA {major}, so \
                 put the folder of one of [{}] in LD_LIBRARY_PATH, or set CUDA_HOME",
                names().collect::<Vec<_>>().join(", ")
            )
        })
    }

    /// An empty `folder` stands for the loader's path.
    fn in_folder(folder: &Path, name: &str) -> Option<Self> {
        let api = Api::load(folder.join(name)).ok()?;
        // NVRTC opens this library by its bare name, which finds one that is already loaded.
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(b"libnvrtc-builtins.so.") {
                // SAFETY: it is NVIDIA's, and holds only data.
                std::mem::forget(unsafe { libloading::Library::new(entry.path()) });
            }
        }
        Some(Self(api))
    }

    /// The latest architecture that it knows, up to `architecture`.
    fn nearest(&self, architecture: i32) -> Result<i32> {
        let (api, mut count) = (&self.0, 0);
        // SAFETY: the list has room for the count that the library gave.
        let known = unsafe {
            call!(api.nvrtcGetNumSupportedArchs(&mut count))?;
            let mut known = vec![0; count as usize];
            call!(api.nvrtcGetSupportedArchs(known.as_mut_ptr())).map(|()| known)
        }?;
        known.into_iter().filter(|&known| known <= architecture).max().ok_or_else(|| {
            error!(
                Unsupported,
                "this NVRTC no longer compiles for sm_{architecture}; install an older one"
            )
        })
    }

    /// Code for a device of compute capability `architecture`, such as 90. Machine code is
    /// preferred: a driver refuses the PTX of an NVRTC that is newer by even a minor version.
    pub(super) fn image(&self, source: &str, architecture: i32) -> Result<Vec<u8>> {
        let nearest = self.nearest(architecture)?;
        let compiled = self.compile(source, nearest)?;
        Ok(if nearest == architecture { compiled.cubin } else { compiled.ptx })
    }

    /// Compiles source in the dialect, with the arithmetic of the CPU's kernels.
    pub fn compile(&self, source: &str, architecture: i32) -> Result<Compiled> {
        let string = |text: String| {
            CString::new(text).map_err(|_| error!(Argument, "the kernel's source holds a NUL"))
        };
        let source = string(format!("{PRELUDE}#line 1\n{source}"))?;
        let target = string(format!("--gpu-architecture=sm_{architecture}"))?;
        let options =
            [&*target, c"--fmad=false", c"--ftz=false", c"--prec-div=true", c"--prec-sqrt=true"];
        let (api, mut handle, options) = (&self.0, 0, options.map(CStr::as_ptr));
        // SAFETY: the strings end in NUL, each output has the size that the library gave, and the
        // program is destroyed once.
        unsafe {
            let name = c"kernel".as_ptr();
            call!(api.nvrtcCreateProgram(&mut handle, source.as_ptr(), name, 0, null(), null()))?;
            let destroy = api.nvrtcDestroyProgram;
            let _program = Object::owned(handle, move || _ = destroy(&mut { handle }));
            let output = |size: Getter<usize>, get: Getter<u8>| {
                let mut length = 0;
                api.check("reading NVRTC's output", size(handle, &mut length))?;
                let mut bytes = vec![0; length.max(1)];
                api.check("reading NVRTC's output", get(handle, bytes.as_mut_ptr())).map(|()| bytes)
            };
            let status = (api.nvrtcCompileProgram)(handle, options.len() as i32, options.as_ptr());
            if let Err(why) = api.check("nvrtcCompileProgram", status) {
                let log = text(&output(api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog)?);
                return Err(match status {
                    NVRTC_ERROR_COMPILATION => {
                        error!(Compile, "the kernel does not compile as CUDA:\n{log}")
                    }
                    _ => error!(Driver, "{why}:\n{log}"),
                });
            }
            Ok(Compiled {
                ptx: output(api.nvrtcGetPTXSize, api.nvrtcGetPTX)?,
                cubin: output(api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN)?,
            })
        }
    }
}
