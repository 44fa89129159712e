//! `sateen run`: ranks, output, input, signals and failures.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::mpsc::channel;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use sateen_transport::bootstrap;
use testkit::{Lack, Outcome, job, sateen_command, skip};

const DEADLINE: Duration = Duration::from_secs(20);

fn shell(job: testkit::Launch, script: &str) -> Outcome {
    job.program("sh", &["-c", script])
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

/// Starts two ranks of a script that ends by itself within a minute.
fn start(script: &str) -> (Child, Lines<BufReader<ChildStdout>>) {
    let mut command = job(2).command();
    // Background jobs ignore some signals, and a shell cannot trap those that it inherits so.
    command
        .args(["env", "--default-signal", "sh", "-c", script])
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut launcher = command.spawn().unwrap();
    let lines = BufReader::new(launcher.stdout.take().unwrap()).lines();
    (launcher, lines)
}

/// Waits until the process's state, as a letter, or `None` once it is gone, is as wanted.
fn reaches(pid: &str, wanted: impl Fn(Option<char>) -> bool) -> bool {
    (0..2000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        wanted(testkit::gauges::state_of(pid))
    })
}

fn ends(pid: &str) -> bool {
    reaches(pid, |state| matches!(state, None | Some('Z')))
}

#[test]
fn each_rank_gets_its_number_and_the_arguments() {
    let script = r#"echo "$PMI_RANK/$PMI_SIZE $*"; echo "oops $MPI_LOCALRANKID" >&2"#;
    let outcome = job(2).program("sh", &["-c", script, "sh", "-n", "--help"]).success();
    assert_eq!(sorted(&outcome.stdout), ["0/2 -n --help", "1/2 -n --help"]);
    assert_eq!(sorted(&outcome.stderr), ["oops 0", "oops 1"]);
}

#[test]
fn lines_of_different_ranks_never_mix() {
    let script =
        "for i in $(seq 300); do printf a$PMI_RANK; printf b$PMI_RANK; echo; done; printf end";
    let outcome = shell(job(4), script).success();
    let count = |wanted: &str| outcome.stdout.lines().filter(|&line| line == wanted).count();
    assert!((0..4).all(|rank| count(&format!("a{rank}b{rank}")) == 300), "{outcome}");
    assert_eq!(count("end"), 4);
}

#[test]
fn one_ranks_output_passes_unchanged_however_long_its_lines() {
    let outcome = shell(job(1), "head -c 3000000 /dev/zero").success();
    assert!(outcome.stdout.len() == 3_000_000 && outcome.stdout.bytes().all(|byte| byte == 0));
}

#[test]
fn np_gives_the_ranks_unless_it_is_the_programs() {
    for options in [&["-np", "2"][..], &["--no-bind", "-np=2"], &["-n", "2", "--"]] {
        let mut launcher = testkit::command(sateen_command());
        launcher.arg("run").args(options).args(["printf", "%s\n", "-np"]);
        assert_eq!(testkit::finish(&mut launcher).success().stdout, "-np\n-np\n");
    }
}

#[test]
fn tags_begin_every_line_and_every_turn_of_a_progress_bar() {
    let tagged = job(2).launcher([sateen_command(), "run", "--tag-output"]);
    let outcome = shell(tagged, r"printf 'a\n\n1\r2\r\nend'; echo oops >&2").success();
    let lines = ["", "1\r[N] 2", "a", "end"].map(|line| format!("[N] {line}"));
    let expected = ["0", "1"].map(|rank| lines.clone().map(|line| line.replace('N', rank)));
    assert_eq!(sorted(&outcome.stdout), expected.concat());
    assert_eq!(sorted(&outcome.stderr), ["[0] oops", "[1] oops"]);
}

#[test]
fn a_prompt_shows_before_its_answer_even_beside_a_progress_bar() {
    let script = r#"if [ $PMI_RANK = 0 ]; then sleep 0.2; printf 'name? '; read name; exit $name; fi
        for i in $(seq 600); do printf '\r%s' $i; sleep 0.05; done"#;
    let mut command = job(2).command();
    command.args(["sh", "-c", script]).stdin(Stdio::piped()).stderr(Stdio::null());
    let mut launcher = command.stdout(Stdio::piped()).spawn().unwrap();
    let (mut output, mut seen) = (BufReader::new(launcher.stdout.take().unwrap()), Vec::new());
    let (mut input, (answer, answered)) = (launcher.stdin.take().unwrap(), channel());
    std::thread::spawn(move || writeln!(input, "{}", answered.recv_timeout(DEADLINE).unwrap_or(1)));
    output.read_until(b'?', &mut seen).unwrap();
    output.read_until(b'\r', &mut seen).unwrap();
    answer.send(7).unwrap();
    assert_eq!(launcher.wait().unwrap().code(), Some(7), "{}", String::from_utf8_lossy(&seen));
}

#[test]
fn a_pause_in_a_line_does_not_break_it() {
    // The long ones are how buffered output arrives, and no pause makes them prompts.
    let cases = [(4096, "1.5"), (4090, "1.5"), (8191, "1.5"), (65_636, "1.5"), (3, "0.3")];
    testkit::side_by_side(cases, |(start, pause)| {
        let script = format!("printf %{start}s $PMI_RANK; sleep {pause}; echo +");
        let outcome = shell(job(2), &script).success();
        assert_eq!(sorted(&outcome.stdout.replace(' ', "")), ["0+", "1+"]);
    });
}

#[test]
fn a_program_that_starts_open_mpi_is_pointed_to_its_own_launcher() {
    if !testkit::needs_program("mpicc.openmpi") {
        return;
    }
    let program = testkit::compile_c_with("mpicc.openmpi", "tests/command/open_mpi.c", &[]);
    let scratch = testkit::Scratch::new();
    let wrapped = job(2).env("TMPDIR", &*scratch).shell(r#""$@"; exit"#);
    let started = wrapped.clone().program(&program, &["start"]).success();
    assert_eq!(started.stdout, "1\n1\n");
    assert_eq!(started.stderr.matches("start it with Open MPI's `mpirun`").count(), 1, "{started}");
    assert_eq!(wrapped.program(&program, &[]).success().stderr, "", "it only links Open MPI");
    let names = std::fs::read_dir(&*scratch).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(names.filter(|name| name.to_string_lossy().starts_with("sateen")).count(), 0);
}

#[test]
fn input_goes_to_rank_0_alone() {
    let script = r#"echo hello | "$0" run -n 3 sh -c 'echo "$PMI_RANK:$(cat)"'"#;
    let outcome = testkit::finish(testkit::command("sh").args(["-c", script, sateen_command()]));
    assert_eq!(sorted(&outcome.success().stdout), ["0:hello", "1:", "2:"]);
}

#[test]
fn a_reader_that_leaves_ends_the_job() {
    let script = r#""$0" run -n 2 yes | head -n 1"#;
    let outcome = testkit::finish(testkit::command("sh").args(["-c", script, sateen_command()]));
    assert_eq!(outcome.success().stdout, "y\n");
}

#[test]
fn the_first_failure_ends_the_job_and_is_named() {
    let outcome = shell(job(3), "[ $PMI_RANK = 1 ] && { echo why >&2; exit 7; }; sleep 600");
    assert_eq!(outcome.status.code(), Some(7));
    assert_eq!(outcome.stderr, "why\nsateen run: rank 1 exited with status 7\n");

    let outcome = shell(job(2), "[ $PMI_RANK = 0 ] && kill -9 $$; sleep 600");
    assert_eq!(outcome.failure("rank 0 was killed by signal 9").status.code(), Some(137));
}

#[test]
fn a_rank_that_ignores_the_end_is_killed() {
    let outcome = job(2).outcome(|| {
        // SAFETY: ignoring a signal needs no handler.
        unsafe { libc::signal(libc::SIGTERM, libc::SIG_IGN) };
        let mut launcher = bootstrap::from_environment(Duration::MAX).unwrap();
        launcher.all_gather(&[0]).unwrap();
        if launcher.rank() == 0 {
            std::process::exit(3);
        }
        std::thread::sleep(Duration::from_secs(600));
    });
    assert_eq!(outcome.unwrap().status.code(), Some(3));
}

#[test]
fn keep_going_lets_the_others_finish_and_they_learn_who_left() {
    for status in [0, 5] {
        let outcome = job(3).keep_going().outcome(|| {
            if std::env::var("PMI_RANK").unwrap() == "2" {
                std::process::exit(status);
            }
            let error =
                bootstrap::from_environment(Duration::MAX).unwrap().all_gather(&[1]).unwrap_err();
            println!("lost {:?}", error.peer());
        });
        let Some(outcome) = outcome else { continue };
        assert_eq!(outcome.status.code(), Some(status), "{outcome}");
        assert_eq!(outcome.stdout.matches("lost Some(2)").count(), 2, "{outcome}");
    }
}

#[test]
fn contributions_of_different_lengths_fail_on_every_rank() {
    job(2).run(|| {
        let mut launcher = bootstrap::from_environment(Duration::MAX).unwrap();
        let error = launcher.all_gather(&vec![0; 1 + launcher.rank()]).unwrap_err();
        assert!(error.to_string().contains("disagree"), "{error}");
    });
}

#[test]
fn a_reply_larger_than_the_socket_arrives_whole() {
    job(4).run(|| {
        let mut launcher = bootstrap::from_environment(Duration::MAX).unwrap();
        let all = launcher.all_gather(&vec![launcher.rank() as u8; 100_000]).unwrap();
        assert_eq!(all, (0..4).flat_map(|rank| vec![rank; 100_000]).collect::<Vec<u8>>());
    });
}

#[test]
fn bad_arguments_are_named() {
    let missing = job(2).program("/no/such/program", &[]).failure("cannot start /no/such/program");
    assert_eq!(missing.status.code(), Some(127));
    job(0).program("true", &[]).failure("--ranks");
}

#[test]
fn signals_reach_every_rank() {
    for (signal, name) in [(Signal::USR1, "USR1"), (Signal::TERM, "TERM"), (Signal::INT, "INT")] {
        let traps = format!(
            "trap 'echo got it; kill -9 $!; exit 0' {name}; sleep 60 >&- 2>&- & echo ready; wait"
        );
        let (mut launcher, mut lines) = start(&traps);
        assert_eq!(lines.by_ref().take(2).count(), 2);
        kill_process(Pid::from_child(&launcher), signal).unwrap();
        assert_eq!(lines.map(Result::unwrap).collect::<Vec<_>>(), ["got it", "got it"], "{name}");
        assert!(launcher.wait().unwrap().success());
    }
}

#[test]
fn suspending_the_launcher_suspends_the_ranks() {
    let (mut launcher, lines) = start("echo $$; exec sleep 60");
    let pids: Vec<_> = lines.take(2).map(Result::unwrap).collect();
    let is_asleep =
        |pid: &String| std::fs::read_to_string(format!("/proc/{pid}/comm")).unwrap() == "sleep\n";
    assert!(pids.iter().all(|pid| reaches(pid, |_| is_asleep(pid))));
    kill_process(Pid::from_child(&launcher), Signal::TSTP).unwrap();
    let everyone = pids.iter().cloned().chain([launcher.id().to_string()]);
    let stopped = everyone.clone().all(|pid| reaches(&pid, |state| state == Some('T')));
    kill_process(Pid::from_child(&launcher), Signal::CONT).unwrap();
    let resumed = everyone.clone().all(|pid| reaches(&pid, |state| state == Some('S')));
    kill_process(Pid::from_child(&launcher), Signal::TERM).unwrap();
    assert_eq!(launcher.wait().unwrap().code(), Some(143));
    assert!(stopped && resumed);
}

#[test]
fn neither_ranks_nor_their_children_outlive_a_killed_launcher() {
    let (mut launcher, lines) = start("sleep 60 & echo $!; echo $$; wait");
    let pids: Vec<_> = lines.take(4).map(Result::unwrap).collect();
    launcher.kill().unwrap();
    launcher.wait().unwrap();
    assert!(pids.len() == 4 && pids.iter().all(|pid| ends(pid)));
}

#[test]
fn a_child_left_behind_does_not_hold_the_launcher() {
    let outcome = shell(job(1), "sleep 600 & echo $!").success();
    assert!(ends(outcome.stdout.trim()));
}

#[test]
fn ranks_get_cores_of_their_own_only_when_there_are_enough() {
    let report = "grep Cpus_allowed_list /proc/self/status";
    let masks = |job| shell(job, report).success().stdout;
    let (bound, all) = (|ranks| job(ranks).launcher([sateen_command(), "run"]), masks(job(1)));
    let cpus = rustix::thread::sched_getaffinity(None).unwrap().count() as usize;
    assert_eq!(masks(bound(cpus + 1)), all.repeat(cpus + 1));
    assert_eq!(masks(job(2)), all.repeat(2));

    let siblings =
        std::fs::read_to_string("/sys/devices/system/cpu/cpu0/topology/thread_siblings_list");
    if cpus <= siblings.unwrap_or_default().split([',', '-']).count() {
        return skip(Lack::Hardware, "binding needs two cores");
    }
    let pair = masks(bound(2));
    assert!(!pair.contains(&all) && sorted(&pair)[0] != sorted(&pair)[1], "{pair}");
}
