//! The executable's global and static variables. Where it is safe, they move into shared memory at
//! their own addresses, so that other PEs of the host reach them by loads and stores.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use sateen::{Op, Team};

use super::pages::{self, Pages};
use super::{Area, fork, window_options};
use crate::call::Result;

/// Static data up to this size are registered with an adapter, which makes all their pages.
const MAX_REGISTERED_BYTES: usize = 64 << 20;
/// Linkers make one to three.
const MAX_SEGMENTS: usize = 8;

/// Writable pages of the executable.
#[derive(Clone, Copy)]
struct Segment {
    pages: Pages,
    /// How many bytes come from its file. The rest begin as zeros.
    filled: usize,
}

#[derive(Default)]
pub struct Executable {
    segments: Vec<Segment>,
    pub constants: Vec<Range<usize>>,
    /// Why its data must stay where they are.
    pub obstacle: Option<&'static str>,
}

impl Executable {
    /// Call it before the library starts a thread.
    pub fn inspect() -> Self {
        unsafe extern "C" fn first(
            info: *mut libc::dl_phdr_info,
            _: usize,
            found: *mut c_void,
        ) -> c_int {
            // SAFETY: the loader describes the executable first, and `found` is the one below.
            unsafe {
                let headers =
                    std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
                (*found.cast::<Executable>()).read((*info).dlpi_addr as usize, headers);
            }
            1
        }
        let mut executable = Self { obstacle: obstacle(), ..Self::default() };
        // SAFETY: as above.
        unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut executable).cast()) };
        let is_in_it = |part: &Range<usize>| part.contains(&(libc::malloc as *const ()).addr());
        if executable.constants.iter().any(is_in_it) {
            executable.obstacle =
                Some("the executable has its own malloc, which the library's threads call");
        }
        executable
    }

    fn read(&mut self, base: usize, headers: &[libc::Elf64_Phdr]) {
        let page = pages::size();
        let range = |it: &libc::Elf64_Phdr| {
            base + it.p_vaddr as usize..base + (it.p_vaddr + it.p_memsz) as usize
        };
        let relro = headers.iter().find(|it| it.p_type == libc::PT_GNU_RELRO).map_or(0..0, range);
        for header in headers.iter().filter(|it| it.p_type == libc::PT_LOAD) {
            let all = range(header);
            let first = match header.p_flags & libc::PF_W {
                0 => all.end,
                _ if relro.start < all.end && all.start < relro.end => relro.end.min(all.end),
                _ => all.start,
            };
            self.constants.push(all.start..first);
            if first < all.end && self.segments.len() < MAX_SEGMENTS {
                let start = first / page * page;
                let pages = Pages {
                    start: start as *mut u8,
                    bytes: all.end.next_multiple_of(page) - start,
                };
                let filled = (all.start + header.p_filesz as usize).saturating_sub(start);
                self.segments.push(Segment { pages, filled });
            }
        }
    }

    /// Makes its data symmetric. Collective.
    pub fn expose(&mut self, world: &Team, registers: bool) -> Result<Vec<Area>> {
        let mut count = [self.segments.len() as u64];
        world.all_reduce(&mut count, Op::Min)?;
        let segments = std::mem::take(&mut self.segments);
        segments
            .iter()
            .take(count[0] as usize)
            .map(|it| self.expose_segment(it, world, registers))
            .collect()
    }

    fn expose_segment(&mut self, segment: &Segment, world: &Team, registers: bool) -> Result<Area> {
        let (Segment { pages, filled }, options) = (*segment, window_options().sparse(true));
        let mut least = [pages.bytes as u64, self.obstacle.is_none().into()];
        world.all_reduce(&mut least, Op::Min)?;
        let bytes = least[0] as usize;
        if let Some(Ok(window)) = (least[1] == 1).then(|| options.allocate(world, pages.bytes)) {
            let alias = window
                .direct_pointer(world.rank())?
                .and_then(|start| Pages { start, ..pages }.alias());
            if world.together(|| alias.map(drop).ok_or_else(no_alias)).is_ok()
                && let Some(alias) = alias
            {
                // SAFETY: no other thread of the program runs, and the alias is new.
                if !without_signals(|| unsafe {
                    pages.copy_to(alias, filled);
                    alias.replace(pages)
                }) {
                    refuse!("cannot move the static data: {}", std::io::Error::last_os_error());
                }
                fork::note(pages, true);
                let area = Area::new(window, pages.start, 0, bytes)?;
                if registers && bytes <= MAX_REGISTERED_BYTES {
                    area.register(world, 0..bytes, 0..bytes)?;
                }
                return Ok(area);
            }
            // SAFETY: nothing has used it.
            alias.into_iter().for_each(|alias| unsafe { alias.unmap() });
            window.free()?;
        }
        self.obstacle.get_or_insert("some PE cannot move its own");
        // Being sparse, it is never pinned, which could keep the pages from a forked child.
        // SAFETY: the executable stays mapped.
        Area::new(unsafe { options.over(world, pages.start, pages.bytes) }?, pages.start, 0, bytes)
    }
}

fn no_alias() -> sateen::Error {
    sateen::Error::new(sateen::ErrorKind::System, "shared memory cannot be mapped twice")
}

fn obstacle() -> Option<&'static str> {
    // SAFETY: the handle is the executable's, which stays loaded.
    let is_linked = unsafe {
        !libc::dlsym(libc::dlopen(std::ptr::null(), libc::RTLD_LAZY), c"shmem_init".as_ptr())
            .is_null()
    };
    match std::fs::read_dir("/proc/self/task").map(Iterator::count) {
        // An interpreter has no symmetric variables to gain from it.
        _ if !is_linked => Some("the executable does not link the library"),
        Ok(1) => None,
        _ => Some("another thread ran at initialisation, and its stores might have been lost"),
    }
}

/// A handler's stores would be lost as a thread's would.
fn without_signals<T>(act: impl FnOnce() -> T) -> T {
    // SAFETY: zeros are a valid set, and the old mask is put back.
    unsafe {
        let (mut all, mut old) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut old);
        let value = act();
        libc::pthread_sigmask(libc::SIG_SETMASK, &old, std::ptr::null_mut());
        value
    }
}
