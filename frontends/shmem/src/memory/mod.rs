//! Symmetric memory: the heap and the executable's static data, and how an address of this PE names
//! the same object at another.

pub mod allocator;
pub mod fork;
pub mod pages;
pub mod statics;

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sateen::raw::MappedPiece;
use sateen::{Atomicity, Team, Window, WindowOptions};

use crate::call::Result;

/// How many windows a job makes. Past that, more of the heap is reached only through its owner.
pub const MAX_WINDOWS: usize = 128;

/// Inlined atomics are the CPU's, so all others must be too.
pub fn window_options() -> WindowOptions {
    WindowOptions::new().atomicity(Atomicity::Words)
}

/// A window, and its place in each context's handles.
pub struct Numbered {
    pub window: Window,
    pub number: usize,
}

static WINDOWS: AtomicUsize = AtomicUsize::new(0);

impl Numbered {
    fn new(window: Window) -> Self {
        Self { window, number: WINDOWS.fetch_add(1, Relaxed) }
    }
}

/// Some offsets of an area, and the window over them.
type Part = (Range<usize>, Numbered);

/// An area of another PE that this process maps.
pub struct Mapped {
    start: *mut u8,
    piece: MappedPiece,
}

/// A range of addresses whose offsets mean the same at every PE.
pub struct Area {
    pub start: *mut u8,
    /// How much of it is symmetric. The heap's grows.
    bytes: AtomicUsize,
    mapped: Box<[Option<Mapped>]>,
    /// It holds all of the area, from each PE's shift on.
    pub whole: Numbered,
    shifts: Vec<usize>,
    /// Windows over the parts that an adapter has registered. `whole` is sparse, and so is not.
    registered: Box<[OnceLock<Part>]>,
}

// SAFETY: the pointers lead to memory that the windows keep, and that all threads may use.
unsafe impl Send for Area {}
// SAFETY: as above.
unsafe impl Sync for Area {}

impl Area {
    /// The `bytes` at `start`, which lie at `shift` in this PE's piece of `window`. Collective.
    pub fn new(window: Window, start: *mut u8, shift: usize, bytes: usize) -> Result<Self> {
        let shifts = window.team().all_gather(&[shift])?;
        let mapped = shifts.iter().enumerate().map(|(pe, &shift)| {
            let piece = window.mapped_piece(pe)?;
            Ok(piece.map(|piece| Mapped { start: piece.start().wrapping_add(shift), piece }))
        });
        Ok(Self {
            start,
            bytes: bytes.into(),
            mapped: mapped.collect::<Result<_>>()?,
            whole: Numbered::new(window),
            shifts,
            registered: (0..MAX_WINDOWS).map(|_| OnceLock::new()).collect(),
        })
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    pub fn resize(&self, bytes: usize) {
        self.bytes.store(bytes, Relaxed);
    }

    #[inline(always)]
    fn offset_of(&self, address: *const u8, bytes: usize) -> Option<usize> {
        let offset = address.addr().wrapping_sub(self.start.addr());
        (bytes <= self.bytes.load(Relaxed).checked_sub(offset)?).then_some(offset)
    }

    /// The byte of a PE's piece of `whole` that an offset stands for.
    pub fn in_whole(&self, offset: usize, pe: usize) -> usize {
        offset + self.shifts[pe]
    }

    /// Where loads and stores reach `offset` at `pe`.
    pub fn pointer(&self, offset: usize, pe: usize) -> Result<Option<*mut u8>> {
        if pe == self.whole.window.team().rank() {
            return Ok(Some(self.start.wrapping_add(offset)));
        }
        let piece = self.whole.window.direct_pointer(pe)?;
        Ok(piece.map(|piece| piece.wrapping_add(self.in_whole(offset, pe))))
    }

    fn registered(&self, span: &Range<usize>) -> Option<&Part> {
        let mut parts = self.registered.iter().map_while(OnceLock::get);
        parts.find(|(part, _)| part.start <= span.start && span.end <= part.end)
    }

    /// Unless `span` is registered, registers `part`, which holds it and begins on a page. Collective.
    pub fn register(&self, team: &Team, span: Range<usize>, part: Range<usize>) -> Result<()> {
        let vacant = self.registered.iter().find(|place| place.get().is_none());
        let is_wanted = self.registered(&span).is_none() && WINDOWS.load(Relaxed) < MAX_WINDOWS;
        let (Some(vacant), true) = (vacant, is_wanted) else { return Ok(()) };
        let piece = self.whole.window.direct_pointer(team.rank())?.unwrap_or(self.start);
        let start = piece.wrapping_add(self.in_whole(part.start, team.rank()));
        // SAFETY: `whole` keeps the memory until the job ends.
        let window = unsafe { window_options().over(team, start, part.len()) }?;
        vacant.get_or_init(|| (part, Numbered::new(window)));
        Ok(())
    }
}

/// Some symmetric bytes at a PE of the job.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub area: &'a Area,
    pub offset: usize,
    pub bytes: usize,
    pub pe: usize,
}

impl<'a> Place<'a> {
    /// The window that operations on it go through, and its offset there.
    #[inline]
    pub fn window(&self) -> (&'a Numbered, usize) {
        let span = self.offset..self.offset + self.bytes;
        match self.area.registered(&span).filter(|_| !self.is_mapped()) {
            Some((part, window)) => (window, self.offset - part.start),
            None => (&self.area.whole, self.area.in_whole(self.offset, self.pe)),
        }
    }

    /// Whether operations on it are complete on return.
    #[inline]
    pub fn is_mapped(&self) -> bool {
        self.area.mapped[self.pe].is_some()
    }
}

pub struct Memory {
    pub heap: Area,
    pub statics: Vec<Area>,
    /// The executable's constants, which are the same at every PE.
    pub constants: Vec<Range<usize>>,
}

impl Memory {
    /// The area that holds all of the `bytes` at `address`, and their offset.
    #[inline(always)]
    pub fn find(&self, address: *const u8, bytes: usize) -> Option<(&Area, usize)> {
        if let Some(offset) = self.heap.offset_of(address, bytes) {
            return Some((&self.heap, offset));
        }
        self.statics.iter().find_map(|area| Some((area, area.offset_of(address, bytes)?)))
    }

    /// The address of those bytes at `pe`, if they are symmetric and mapped here.
    #[inline(always)]
    pub fn mapped(
        &self,
        address: *const u8,
        bytes: usize,
        pe: usize,
    ) -> Option<(*mut u8, &MappedPiece)> {
        let (area, offset) = self.find(address, bytes)?;
        let mapped = area.mapped.get(pe)?.as_ref()?;
        Some((mapped.start.wrapping_add(offset), &mapped.piece))
    }

    /// `pe` is one of the job's, and `name` that of the argument.
    #[inline]
    pub fn place(
        &self,
        address: *const u8,
        bytes: usize,
        pe: usize,
        name: &str,
    ) -> Result<Place<'_>> {
        match self.find(address, bytes) {
            Some((area, offset)) => Ok(Place { area, offset, bytes, pe }),
            None if self.find(address, 1).is_some() => {
                refuse!(
                    "the {bytes} bytes of `{name}` at {address:p} run past the end of symmetric memory"
                )
            }
            None => refuse!(
                "`{name}` at {address:p} is not symmetric; use memory from shmem_malloc, or a global or \
                 static variable of the executable that is not constant"
            ),
        }
    }

    pub fn is_constant(&self, address: *const u8, bytes: usize) -> bool {
        let holds = |part: &Range<usize>| {
            part.contains(&address.addr()) && bytes <= part.end - address.addr()
        };
        self.constants.iter().any(holds)
    }
}
