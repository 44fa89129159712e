//! What is not of the job changes no byte of it, and learns nothing that guards it.
//!
//! The strangers are a second job of the test's own ranks, junk that those ranks send to their own
//! job's ports inside the test's network namespaces, and a child that runs as another user.

use std::io::Write;
use std::net::{SocketAddr, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use sateen::{Op, Region, RegionHandle, Window, WindowOptions};
use sateen_transport::bootstrap;
use sateen_transport::fabric::{
    Event, FabricEndpoint, Local, LocalSegment, Provider, RemoteSegment, Selection,
};
use testkit::gauges::{self, MIB, peak_growth};
use testkit::rank::{Rank, assert_same, dense, fetched, job_through, setting};
use testkit::settings::{RINGS, SHM, TCP};
use testkit::{Lack, eventually, job, side_by_side, skip};

use crate::harm::measure;

/// The secret is the first thing that rank 0 tells the others.
const SECRET_BYTES: usize = 16;

/// How often the library has logged that it dropped a message.
static DROPPED: AtomicUsize = AtomicUsize::new(0);

struct Log;

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        DROPPED
            .fetch_add(String::from_utf8_lossy(line).contains("outside the job").into(), Relaxed);
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

fn listen_to_the_log() {
    let subscriber = tracing_subscriber::fmt().with_writer(|| Log).finish();
    tracing::subscriber::set_global_default(subscriber).unwrap();
}

/// Rank 0 of a second job takes the first job's rank 3 for its own, as if that had inherited its
/// address. No collective joins those two ranks, and both jobs number their regions alike.
#[test]
fn a_second_job_changes_no_byte_without_the_secret() {
    side_by_side([RINGS, TCP], |settings| {
        job(4).run(|| {
            listen_to_the_log();
            let (me, mut told) = (Rank::join(), Vec::new());
            let first = me.second_job(settings, |all| told.push(all.to_vec())).unwrap();
            let guarded = Region::attach(&first, vec![0_u8]).unwrap();
            // The second turn shows that only the secret stood in the way.
            for knows_secret in [false, true] {
                let mut steps = told.iter().enumerate();
                let second = me.second_job(settings, |all| match steps.next().unwrap() {
                    (0, told) => {
                        all[..SECRET_BYTES].copy_from_slice(&told[..SECRET_BYTES]);
                        all[SECRET_BYTES - 1] ^= u8::from(!knows_secret);
                    }
                    (_, told) if me.rank() == 0 => {
                        all[told.len() / 4 * 3..].copy_from_slice(&told[told.len() / 4 * 3..])
                    }
                    _ => {}
                });
                let second = second.unwrap();
                let region = Region::attach(&second, vec![0_u8]).unwrap();
                let mut handle = region.handle().to_bytes();
                me.broadcast(3, &mut handle).unwrap();
                if me.rank() == 0 {
                    let window = Window::open(&second, &RegionHandle::from_bytes(handle)).unwrap();
                    window.put(&[1_u8], 3, 0, &dense::<u8>(1)).unwrap();
                } else if me.rank() == 3 {
                    let mut byte = [0_u8];
                    eventually(|| {
                        guarded.local().read(0, &mut byte).unwrap();
                        // Over the fabric, a message with the sender's name goes ahead of the put.
                        let sent = if settings == TCP { 2 } else { 1 };
                        !knows_secret && DROPPED.load(Relaxed) >= sent || byte != [0]
                    });
                    guarded.local().read(0, &mut byte).unwrap();
                    assert_eq!(byte, [u8::from(knows_secret)]);
                }
                me.barrier().unwrap();
            }
            me.job.finalize().unwrap();
        });
    });
}

fn junk(turn: usize) -> Vec<u8> {
    let bytes = [1, 7, 8, 16, 33, 100, 300, 70_000][turn % 8];
    let mut noise = testkit::Noise(turn as u64);
    match turn / 8 {
        0 => vec![0; bytes],
        1 => vec![0xff; bytes],
        2 => b"GET / HTTP/1.1\r\n\r\n".iter().copied().cycle().take(bytes).collect(),
        // Small numbers pass more of a header's checks.
        group if group % 2 == 1 => (0..bytes).map(|_| noise.below(5) as u8).collect(),
        _ => (0..bytes).map(|_| noise.bits() as u8).collect(),
    }
}

/// Returns some of the connections, still open.
fn send_raw_junk(to: SocketAddr, turns: usize) -> Vec<TcpStream> {
    let connect = || TcpStream::connect(to).unwrap();
    let mut kept = vec![connect()];
    for turn in 0..turns {
        let mut stream = connect();
        stream.set_write_timeout(Some(Duration::from_millis(100))).unwrap();
        // The peer may hang up.
        let _ = stream.write_all(&junk(turn));
        kept.extend((turn % 3 == 0 && turn < 48).then_some(stream));
    }
    kept
}

/// Speaks the provider's own protocol: writes under the keys that a counter would give, then messages.
fn send_fabric_junk(to: SocketAddr, turns: usize) {
    let SocketAddr::V4(to) = to else { unreachable!() };
    let library =
        Some(setting("SATEEN_LIBFABRIC").into()).filter(|path: &std::path::PathBuf| path.exists());
    let address = Some(gauges::listeners()[0].ip());
    let selection =
        Selection { library, provider: Some("tcp".into()), address, ..Selection::default() };
    let provider = Provider::select(&selection).unwrap();
    let family = (libc::AF_INET as u16).to_ne_bytes();
    let name = [&family[..], &to.port().to_be_bytes(), &to.ip().octets(), &[0; 8]].concat();
    let mut ones = [0xff_u8; 64];
    for key in 0..4 {
        let mut endpoint = FabricEndpoint::open(&provider, 4096).unwrap();
        let peer = endpoint.connect(&name).unwrap();
        let local = [LocalSegment { start: ones.as_mut_ptr(), bytes: ones.len() }];
        let remote = [RemoteSegment { address: 0, bytes: ones.len() }];
        // SAFETY: the source outlives the endpoint, and the target must refuse the key.
        eventually(|| unsafe {
            let local = Local::Segments(&local, endpoint.register(local[0], true).unwrap());
            endpoint.transfer(peer, true, local, &remote, key, 0).unwrap()
                || endpoint.next_event().is_some()
        });
        let mut event = None;
        eventually(|| (event = endpoint.next_event(), event.is_some()).1);
        assert!(matches!(event, Some(Event::Failed { .. })), "key {key} was accepted");
    }
    let mut endpoint = FabricEndpoint::open(&provider, MIB).unwrap();
    let peer = endpoint.connect(&name).unwrap();
    // The last is longer than any message of the job.
    for bytes in (0..turns).map(junk).chain([vec![1; MIB]]) {
        let mut message = endpoint.buffer(bytes.len()).unwrap();
        message.append(bytes.len()).copy_from_slice(&bytes);
        endpoint.send(peer, message);
        eventually(|| (endpoint.next_event(), endpoint.sends_in_flight() == 0).1);
    }
}

fn withstands_junk(job: testkit::Launch, turns: usize) {
    measure(job.hosts(2), |me| {
        listen_to_the_log();
        let pattern = vec![0x5a_u8; MIB];
        let window = me.window_of(&pattern);
        let ports: Vec<u16> = gauges::listeners().iter().map(SocketAddr::port).collect();
        let ports = me.all_gather(&ports).unwrap().split_off(ports.len());
        let mut left_open = Vec::new();
        let grown = peak_growth(|| {
            if me.rank() == 0 {
                for port in ports {
                    left_open.extend(send_raw_junk(([10, 77, 0, 2], port).into(), turns));
                }
            }
            me.barrier().unwrap();
            let provider = me.all_gather(&[providers_port()]).unwrap()[1];
            if me.rank() == 0 {
                send_fabric_junk(([10, 77, 0, 2], provider).into(), turns);
            } else {
                eventually(|| DROPPED.load(Relaxed) != 0);
            }
            me.barrier().unwrap();
        });
        if me.rank() == 1 {
            println!("measured: {turns} pieces of junk a port: grew by {} KiB", grown >> 10);
            assert!(grown < 64 * MIB, "{grown} bytes");
        }
        // A new connection gets through too.
        let fresh = window.on(&sateen::Context::new(me).unwrap()).unwrap();
        assert_same(&fetched(&fresh, me.next(), 0, MIB), &pattern, "the peer's window");
        assert_same(&me.settled(&window), &pattern, "the window");
        drop(left_open);
    });
}

/// The test confines the provider to ports below those that the kernel gives out.
fn providers_port() -> u16 {
    gauges::listeners().iter().map(SocketAddr::port).min().unwrap()
}

fn on_each_libfabric(turns: usize) {
    let mut own = job(2).with(&TCP[..1]);
    for name in ["TCP", "NET"] {
        own = own.env(format!("FI_{name}_PORT_LOW_RANGE"), "2000");
        own = own.env(format!("FI_{name}_PORT_HIGH_RANGE"), "2100");
    }
    let newer = testkit::libfabric_2().map(|path| own.clone().env("SATEEN_LIBFABRIC", path));
    side_by_side([own].into_iter().chain(newer), |job| withstands_junk(job, turns));
}

#[test]
fn junk_at_the_jobs_ports_changes_no_byte() {
    on_each_libfabric(64);
}

#[test]
#[ignore = "long; run by make soak"]
fn soak_junk_at_the_jobs_ports_changes_no_byte() {
    on_each_libfabric(4000);
}

#[test]
fn shared_memory_is_closed_to_other_users() {
    const NOBODY: u32 = 65534;
    for settings in [RINGS, SHM] {
        job(2).with(settings).run_as_rank(|me| {
            let _window = Window::allocate(me, 4096).unwrap();
            let own = std::process::id();
            let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
            let files = maps
                .lines()
                .filter_map(|line| line.split(' ').find(|word| word.starts_with("/dev/shm/")));
            let open =
                gauges::descriptors().into_iter().filter(|(_, name)| name.contains("memfd:sateen"));
            let mut paths: Vec<String> =
                files.map(Into::into).chain(open.map(|(path, _)| path)).collect();
            assert!(!paths.is_empty());
            for path in &paths {
                assert_eq!(
                    std::fs::metadata(path).unwrap().permissions().mode() & 0o077,
                    0,
                    "{path}"
                );
            }
            // A window's file is closed once all ranks have mapped it.
            let mapped = maps.lines().filter(|line| line.contains("memfd:sateen"));
            paths.extend(
                mapped.map(|line| {
                    format!("/proc/{own}/map_files/{}", line.split(' ').next().unwrap())
                }),
            );
            let read_as = |user: u32, path: &str| {
                let mut head = testkit::command("head");
                head.env("LC_ALL", "C").args(["-c1", path]).uid(user).gid(user).output()
            };
            for path in &paths {
                match (read_as(0, path), read_as(NOBODY, path)) {
                    (Ok(owner), Ok(other)) if owner.status.success() => {
                        let complaint = String::from_utf8_lossy(&other.stderr);
                        assert!(complaint.contains("Permission denied"), "{path}: {other:?}");
                    }
                    _ => skip(Lack::Kernel, "reading as another user needs root"),
                }
            }
        });
    }
}

/// Rank 0 of a second job is told that rank 1's port is rank 3's, as if rank 1 had taken it over.
#[test]
fn a_packet_that_goes_astray_serves_no_other_rank() {
    job(4).run(|| {
        listen_to_the_log();
        let (me, mut told) = (Rank::join(), Vec::new());
        let job = me.second_job(TCP, |all| {
            told.push(all.to_vec());
            // The last all-gather has the names on the fabric.
            if me.rank() == 0 && told.len() == 3 {
                let each = all.len() / 4;
                all.copy_within(each..2 * each, 3 * each);
            }
        });
        let job = job.unwrap();
        let region = Region::attach(&job, vec![0_u8]).unwrap();
        let mut handle = region.handle().to_bytes();
        me.broadcast(3, &mut handle).unwrap();
        if me.rank() == 0 {
            let window = Window::open(&job, &RegionHandle::from_bytes(handle)).unwrap();
            window.put(&[1_u8], 3, 0, &dense::<u8>(1)).unwrap();
        } else if me.rank() == 1 {
            eventually(|| DROPPED.load(Relaxed) >= 2);
        }
        me.job.finalize().unwrap();
    });
}

/// The secret as bytes, in hexadecimal either way round, and as numbers. Half of it is too much.
fn spellings(secret: &[u8]) -> Vec<Vec<u8>> {
    let spell = |half: &[u8]| {
        let word = u64::from_ne_bytes(half.try_into().unwrap());
        let list = format!("{half:?}").trim_matches(['[', ']']).to_owned();
        let texts =
            [format!("{word:x}"), format!("{:x}", word.swap_bytes()), word.to_string(), list];
        texts.map(String::into_bytes).into_iter().chain([half.to_vec()])
    };
    secret.chunks(8).flat_map(spell).collect()
}

#[test]
fn the_secret_is_in_no_command_line_environment_or_log() {
    let loud = [("SATEEN_LOG", "trace"), ("SATEEN_STATS", "1"), ("FI_LOG_LEVEL", "debug")];
    let outcome = job(2).over_tcp().with(&loud).run(|| {
        let (mut launcher, mut secret) =
            (bootstrap::from_environment(Duration::MAX).unwrap(), None);
        let job = job_through(&mut *launcher, |all| {
            _ = secret.get_or_insert(all[..SECRET_BYTES].to_vec())
        });
        let (job, secret) = (job.unwrap(), secret.unwrap());
        let window = WindowOptions::new().adopt(&job, vec![0_u64]).unwrap();
        let refusal = window.fetch_op(1_u64, 0, 0, Op::Sum).and(window.fetch::<u64>(0, 8));
        eprintln!("{job:?} {window:?} {:?} {refusal:?}", job.default_context());
        for process in [rustix::process::getpid(), rustix::process::getppid().unwrap()] {
            for file in ["cmdline", "environ"] {
                let text = std::fs::read(format!("/proc/{process}/{file}")).unwrap();
                std::io::stderr().write_all(&text).unwrap();
            }
        }
        eprintln!("{:?}", std::env::vars_os().collect::<Vec<_>>());
        println!("secret {}", sateen_transport::bootstrap::pmi_line::to_hex(&secret));
        job.finalize().unwrap();
    });
    let Some(outcome) = outcome else { return };
    let secret = outcome.stdout.lines().find_map(|line| line.strip_prefix("secret ")).unwrap();
    let shown = outcome.stderr.to_lowercase();
    assert!(shown.contains("path=packed") && shown.contains("pmi_fd="), "{outcome}");
    for spelling in spellings(&sateen_transport::bootstrap::pmi_line::from_hex(secret).unwrap()) {
        assert!(!shown.contains(&String::from_utf8_lossy(&spelling).to_lowercase()));
    }
}
