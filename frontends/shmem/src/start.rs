//! Initialisation, finalisation and the queries of the job.

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::Ordering::Release;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sateen::Op;

use crate::boundary::{WORLD, or_fail, report};
use crate::call::{Result, buffer, locked, output};
use crate::context::Context;
use crate::job::{Job, if_running, running};
use crate::memory::allocator::Allocator;
use crate::memory::statics::Executable;
use crate::memory::{Memory, fork};
use crate::team::{self, Team};
use crate::{heap, settings};

const THREAD_MULTIPLE: c_int = 3;
/// How long a PE that exits without `shmem_finalize` waits for the others to do the same. After that
/// it counts as dead.
const GRACE: Duration = Duration::from_secs(3);

struct Life {
    /// Until the process exits.
    member: Option<sateen::Job>,
    job: &'static Job,
    /// The world again, for the barrier at exit.
    leaving: sateen::Team,
    /// Initialisations that have not been finalised.
    depth: usize,
    thread_level: c_int,
    /// After `start_pes`.
    finalises_at_exit: bool,
}

static LIFE: Mutex<Option<Life>> = Mutex::new(None);

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

fn join() -> Result<Life> {
    let mut executable = Executable::inspect();
    let member = sateen::Job::init()?;
    let world = WORLD.get_or_init(|| member.world().clone());
    let mut pins = [u8::from(member.pins_windows())];
    world.all_reduce(&mut pins, Op::Max)?;
    let (heap, heap_bytes, max_alignment) = heap::create(world, settings::symmetric_size()?)?;
    let statics = executable.expose(world, pins == [1])?;
    let is_near = |&pe: &usize| heap.pointer(0, pe).is_ok_and(|pointer| pointer.is_some());
    let split = |colour: Option<usize>| -> Result<_> {
        Ok(world
            .split(colour.map(|it| it as u64), 0)?
            .ok_or("this PE is missing from its own team")?)
    };
    let (shared, leaving) = (split((0..world.size()).find(is_near))?, split(Some(0))?);
    if settings::is_set("DEBUG") {
        let how = executable
            .obstacle
            .map_or("loads and stores".into(), |why| format!("messages, since {why}"));
        let near = shared.size();
        report(
            &"shmem_init",
            &format_args!("{near} PEs share memory, and reach static data by {how}"),
        );
    }
    if world.rank() == 0 && (settings::is_set("VERSION") || settings::is_set("INFO")) {
        println!("Sateen {}, OpenSHMEM 1.5", env!("CARGO_PKG_VERSION"));
    }
    if world.rank() == 0 && settings::is_set("INFO") {
        println!("{}", settings::describe(heap_bytes));
    }
    let [world, shared] =
        [world.clone(), shared].map(|members| Arc::new(Team { members, contexts: 0 }));
    let job = Box::leak(Box::new(Job {
        memory: Memory { heap, statics, constants: executable.constants },
        default: Context::new(world.clone(), team::WORLD, None),
        world,
        shared,
        may_spin: member.may_busy_wait(),
        registers: pins == [1],
        heap_bytes,
        max_alignment,
        allocator: Mutex::new(Allocator::new(heap_bytes)),
        teams: Mutex::default(),
        contexts: Mutex::default(),
        active_sets: Mutex::default(),
    }));
    // SAFETY: the library is never unloaded.
    unsafe { on_exit(at_exit, std::ptr::null_mut()) };
    Ok(Life {
        member: Some(member),
        job,
        leaving,
        depth: 0,
        thread_level: 0,
        finalises_at_exit: false,
    })
}

/// Returns the thread level. Any is served, and the highest that was asked for stands.
fn initialise(thread_level: c_int, finalises_at_exit: bool) -> Result<c_int> {
    if fork::is_child() {
        running()?;
    }
    let mut life = locked(&LIFE);
    let life = match &mut *life {
        Some(life) => life,
        None => life.insert(join()?),
    };
    if life.depth == 0 {
        life.job.world.members.barrier()?;
        (life.thread_level, life.finalises_at_exit) = (thread_level, finalises_at_exit);
        fork::RUNNING.store(std::ptr::from_ref(life.job).cast_mut().cast(), Release);
    }
    // Further calls of `start_pes` have no effect.
    life.depth += usize::from(life.depth == 0 || !finalises_at_exit);
    life.thread_level = life.thread_level.max(thread_level);
    Ok(life.thread_level)
}

impl Life {
    fn quiet_all(&self) -> Result<()> {
        let contexts: Vec<_> = locked(&self.job.contexts).values().cloned().collect();
        contexts.iter().try_for_each(|context| context.quiet())?;
        self.job.default.quiet()
    }

    fn finalise(&mut self) -> Result<()> {
        let job = self.job;
        if self.depth == 0 {
            return Ok(());
        }
        self.depth -= 1;
        self.quiet_all()?;
        job.world.members.barrier()?;
        if self.depth == 0 {
            fork::RUNNING.store(std::ptr::null_mut(), Release);
            locked(&job.contexts).clear();
            locked(&job.teams).clear();
            heap::clear(job);
        }
        Ok(())
    }
}

/// The process leaves its job only now, so that it could initialise again until here.
extern "C" fn at_exit(status: c_int, _: *mut c_void) {
    let Some(mut life) = LIFE.try_lock().ok().filter(|_| !fork::is_child()) else { return };
    let Some(life) = life.as_mut().filter(|life| life.depth == 0 || status == 0) else { return };
    if life.finalises_at_exit {
        life.depth = life.depth.min(1);
        or_fail(&"exit", || life.finalise());
    }
    // The program is over, so a PE that has gone already is no failure.
    if life.depth == 0
        || life.quiet_all().is_ok()
            && sateen::with_timeout(GRACE, || life.leaving.barrier()).is_ok()
    {
        let _ = life.member.take().map(sateen::Job::finalize);
    }
    // Earlier exit handlers come next, and may free and finalise.
    fork::RUNNING.store(std::ptr::null_mut(), Release);
}

/// C++'s standard output may have a buffer of its own, and no destructor will run.
fn flush_cout() {
    type Flush = Option<unsafe extern "C" fn(*mut c_void) -> *mut c_void>;
    // SAFETY: these are `std::cout` and `std::ostream::flush`, if the program has them.
    unsafe {
        let [cout, flush] = [c"_ZSt4cout", c"_ZNSo5flushEv"]
            .map(|name| libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()));
        // A stream that was never constructed is all zeros.
        let is_made = cout.cast::<usize>().as_ref().is_some_and(|&table| table != 0);
        std::mem::transmute::<*mut c_void, Flush>(flush)
            .filter(|_| is_made)
            .map(|flush| flush(cout));
    }
}

/// Fails if a PE is known to be dead.
pub fn check_alive(pe: usize) -> Result<()> {
    let life = LIFE.try_lock().ok();
    let member = life.as_ref().and_then(|life| life.as_ref()?.member.as_ref());
    Ok(member.map_or(Ok(()), |member| member.check_alive(pe))?)
}

/// It stays valid after finalisation and in a fork, where programs print it.
fn world() -> Result<&'static sateen::Team> {
    WORLD.get().map_or_else(|| running().map(|job| &job.world.members), Ok)
}

calls!(
    fn shmem_init() {
        initialise(THREAD_MULTIPLE, false).map(drop)
    }

    fn shmem_init_thread(requested: c_int, provided: *mut c_int) -> c_int {
        if !(0..=THREAD_MULTIPLE).contains(&requested) {
            refuse!("{requested} is no thread level; use a SHMEM_THREAD_* constant");
        }
        let level = initialise(requested, false)?;
        if provided.is_null() { Ok(0) } else { output(provided, level, "provided").map(|()| 0) }
    }

    fn start_pes(_count: c_int) {
        initialise(THREAD_MULTIPLE, true).map(drop)
    }

    fn shmem_query_thread(provided: *mut c_int) {
        running()?;
        output(provided, locked(&LIFE).as_ref().map_or(0, |life| life.thread_level), "provided")
    }

    fn shmem_query_initialized(initialized: *mut c_int) {
        output(initialized, if_running().is_some().into(), "initialized")
    }

    fn shmem_finalize() {
        // A fork may come here through the program's exit handlers.
        if_running().and_then(|_| locked(&LIFE).as_mut().map(Life::finalise)).unwrap_or(Ok(()))
    }

    fn shmem_global_exit(status: c_int) {
        flush_cout();
        WORLD.get().map_or_else(|| std::process::exit(status), |world| world.exit(status))
    }

    fn shmem_my_pe() -> c_int {
        Ok(world()?.rank() as c_int)
    }

    fn _my_pe() -> c_int {
        Ok(shmem_my_pe())
    }

    fn shmem_n_pes() -> c_int {
        Ok(world()?.size() as c_int)
    }

    fn _num_pes() -> c_int {
        Ok(shmem_n_pes())
    }

    fn shmem_pe_accessible(pe: c_int) -> c_int {
        Ok(running()?.world.world_pe(pe).is_ok().into())
    }

    fn shmem_info_get_version(major: *mut c_int, minor: *mut c_int) {
        output(major, 1, "major").and(output(minor, 5, "minor"))
    }

    fn shmem_info_get_name(name: *mut c_char) {
        libc::strcpy(buffer(name, 1, "name")?, c"Sateen".as_ptr());
        Ok(())
    }
);
