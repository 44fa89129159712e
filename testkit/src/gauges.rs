//! What this process holds.

use std::net::{IpAddr, SocketAddr};

pub const MIB: usize = 1 << 20;

/// A memory field of the process's status, such as `RssAnon`, in bytes.
pub fn memory(field: &str) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() << 10
}

/// How far the peak of resident memory rises during `work`, in bytes.
pub fn peak_growth(work: impl FnOnce()) -> usize {
    std::fs::write("/proc/self/clear_refs", "5").expect("this resets the peak");
    let before = memory("VmHWM");
    work();
    memory("VmHWM").saturating_sub(before)
}

/// The bytes allocated on the heap, by C libraries too.
pub fn heap() -> usize {
    // SAFETY: it only reads the allocator's totals.
    let totals = unsafe { libc::mallinfo2() };
    totals.uordblks + totals.hblkhd
}

pub fn mappings() -> usize {
    std::fs::read_to_string("/proc/self/maps").unwrap().lines().count()
}

/// Each open descriptor's path under `/proc`, and what it names.
pub fn descriptors() -> Vec<(String, String)> {
    let entries = std::fs::read_dir(format!("/proc/{}/fd", std::process::id())).unwrap();
    let described = entries.filter_map(|entry| {
        let path = entry.ok()?.path();
        Some((path.display().to_string(), path.read_link().ok()?.display().to_string()))
    });
    described.collect()
}

/// Where this process listens for TCP. It panics at an IPv6 listener, which no test asks for.
pub fn listeners() -> Vec<SocketAddr> {
    let own = descriptors();
    let tables =
        ["tcp", "tcp6"].map(|name| std::fs::read_to_string(format!("/proc/self/net/{name}")));
    let listener = |row: &str| {
        let fields: Vec<_> = row.split_whitespace().collect();
        let socket = format!("socket:[{}]", fields[9]);
        (fields[3] == "0A" && own.iter().any(|(_, name)| *name == socket)).then(|| {
            let (address, port) = fields[1].split_once(':').unwrap();
            assert_eq!(address.len(), 8, "{row}");
            let ip = IpAddr::from(u32::from_str_radix(address, 16).unwrap().to_ne_bytes());
            SocketAddr::new(ip, u16::from_str_radix(port, 16).unwrap())
        })
    };
    tables.iter().flatten().flat_map(|table| table.lines()).filter_map(listener).collect()
}

/// The state of a process, as a letter, or `None` once it is gone.
pub fn state_of(pid: impl std::fmt::Display) -> Option<char> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit(") ").next()?.chars().next()
}

/// This thread's signal stack, and each standard signal's handler and whether this thread blocks it.
pub fn signal_handlers() -> (usize, Vec<(usize, bool)>) {
    // SAFETY: zeros are a valid stack, and a null new one only queries.
    let stack = unsafe {
        let mut stack = std::mem::zeroed::<libc::stack_t>();
        libc::sigaltstack(std::ptr::null(), &mut stack);
        stack.ss_sp.addr()
    };
    // SAFETY: zeros are a valid action and set, and null new values only query.
    let handlers = (1..32)
        .map(|signal| unsafe {
            let (mut action, mut blocked) = std::mem::zeroed::<(libc::sigaction, libc::sigset_t)>();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut blocked);
            (action.sa_sigaction, libc::sigismember(&blocked, signal) == 1)
        })
        .collect();
    (stack, handlers)
}
