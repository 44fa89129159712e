//! The driver behind `make figures`: it builds, accepts right results, and catches the others.

use testkit::{Scratch, c_compiler, needs_hosts, needs_program, repository, sateen_command};

use crate::driver::{Launch, Outcome, WORKLOADS, compile, sateen_flags};

const VECTOR: &str = "strided vector f64 8 1 2";
const FOREST: &str = "random 50 100 3 50 0";

fn two_ranks() -> [&'static str; 4] {
    [sateen_command(), "run", "-n", "2"]
}

/// A compiled driver, which lives as long as its folder.
struct Driver(Launch, #[allow(dead_code)] Scratch);

impl Driver {
    fn new(compiler: &str, files: &[&str], flags: &[String], launcher: &[&str]) -> Self {
        let folder = Scratch::new();
        let program = folder.join("driver");
        compile(compiler, &program, files, flags).unwrap_or_else(|cause| panic!("{cause}"));
        let launcher = launcher.iter().map(Into::into).collect();
        Self(Launch { launcher, program, over_tcp: false, seconds: 60 }, folder)
    }

    /// Checks each case's outcome. `None` stands for any figure.
    #[track_caller]
    fn gives(&self, expected: &[(&str, &str, Option<Outcome>)]) {
        let cases: Vec<_> =
            expected.iter().map(|(operation, shape, _)| format!("{operation} {shape}")).collect();
        let outcomes = self.0.run(&cases).unwrap();
        let log = std::fs::read_to_string(self.0.log()).unwrap();
        assert_eq!(outcomes.len(), cases.len());
        for (outcome, (operation, shape, verdict)) in outcomes.into_iter().zip(expected) {
            let found = outcome.value().is_none().then_some(outcome);
            assert_eq!(found, *verdict, "{operation} {shape}\n{log}");
        }
    }

    #[track_caller]
    fn measures(&self, cases: &[(&str, &str)]) {
        self.gives(
            &cases.iter().map(|&(operation, shape)| (operation, shape, None)).collect::<Vec<_>>(),
        );
    }
}

fn with_workloads<'a>(files: &[&'a str]) -> Vec<&'a str> {
    [files, WORKLOADS].concat()
}

/// Each kind of layout, and each operation that MPI also has.
const TRANSFERS: [(&str, &str); 10] = [
    ("pack", VECTOR),
    ("unpack", "box subarray f32 4 5 6 2 3 4 1 1 2"),
    ("put", "ragged indexed f64 20 4 4"),
    ("get", "shuffled indexed-block f32 20 3 20 1"),
    ("add", VECTOR),
    ("put-both", VECTOR),
    ("put-once", VECTOR),
    ("fetch-add", "word vector f64 1 1 1"),
    ("put-rate", VECTOR),
    ("add-threads", VECTOR),
];

#[test]
fn sateen_gives_right_results_and_shared_memory_does_not_pass_for_tcp() {
    let mut driver = Driver::new(
        &c_compiler(),
        &with_workloads(&["libraries/sateen.c"]),
        &sateen_flags(),
        &two_ranks(),
    );
    let others = [
        ("broadcast", FOREST),
        ("reduce", FOREST),
        ("reduce-split", FOREST),
        ("broadcast", "short bytes 80"),
        ("sparse-exchange", "some records 100 50"),
        ("add-contended", VECTOR),
        ("target-computes", VECTOR),
    ];
    driver.measures(&[&TRANSFERS[..], &others].concat());
    driver.gives(&[("put", "short vector f64 8", Some(Outcome::Failed)), ("put", VECTOR, None)]);

    // Outside a network namespace, other programs' segments would count.
    if !needs_hosts() {
        return;
    }
    driver.0.over_tcp = true;
    driver.0.launcher.splice(0..0, ["unshare", "-rn"].map(Into::into));
    driver.gives(&[("put", VECTOR, Some(Outcome::Bypassed))]);
}

#[test]
fn a_wrong_result_or_a_hang_costs_only_its_own_case() {
    let faults = repository().join("tests/c/faulty_library.c");
    let files = with_workloads(&["libraries/sateen.c", faults.to_str().unwrap()]);
    let mut flags = sateen_flags();
    flags.extend(
        ["unpack", "accumulate", "forest_reduce", "get"]
            .map(|call| format!("-Wl,--wrap=sateen_{call}")),
    );
    let mut driver = Driver::new(&c_compiler(), &files, &flags, &two_ranks());
    let wrong = Some(Outcome::Wrong);
    driver.gives(&[
        ("unpack", VECTOR, wrong),
        ("put", VECTOR, None),
        ("add", VECTOR, wrong),
        ("reduce", FOREST, wrong),
    ]);
    driver.0.seconds = 1;
    driver.gives(&[("get", VECTOR, Some(Outcome::CutOff))]);
}

#[test]
fn mpi_gives_right_results() {
    if !needs_program("mpicc.openmpi") {
        return;
    }
    let launcher =
        "mpirun.openmpi --allow-run-as-root --oversubscribe --mca osc sm --mca btl self,vader -n 2";
    let launcher: Vec<_> = launcher.split(' ').collect();
    let files = with_workloads(&["libraries/mpi_job.c", "libraries/mpi.c"]);
    Driver::new("mpicc.openmpi", &files, &[], &launcher).measures(&TRANSFERS);
}

#[test]
fn the_loop_and_the_limits_run() {
    let files = with_workloads(&["libraries/single_job.c", "libraries/loop.c"]);
    Driver::new(&c_compiler(), &files, &[], &[]).measures(&TRANSFERS[..2]);
    Driver::new(&c_compiler(), &["libraries/single_job.c", "limits/memory.c"], &[], &[])
        .measures(&TRANSFERS[..8]);
    let mut ping_pong = Driver::new(
        &c_compiler(),
        &["limits/fabric.c"],
        &["-DMESSAGES=1".into(), "-lfabric".into()],
        &[],
    );
    ping_pong.0.over_tcp = true;
    ping_pong.measures(&[("put", VECTOR), ("get", VECTOR)]);
}
