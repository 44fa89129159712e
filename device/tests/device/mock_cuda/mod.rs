//! Runs the other tests through the CUDA backend, on a strict imitation of the driver and NVRTC.
//! It checks the host code and the CUDA form of the kernels. It says nothing about a real GPU.

use std::fs;

use testkit::{Lack, Scratch, command, finish, needs_program, rerun, skip};

const FILES: [(&str, &str); 3] = [
    ("driver.cpp", include_str!("driver.cpp")),
    ("compiler.cpp", include_str!("compiler.cpp")),
    ("runtime.h", include_str!("runtime.h")),
];

#[test]
fn the_tests_pass_on_a_mock_of_cuda() {
    if !needs_program("c++") {
        return;
    }
    let folder = Scratch::new();
    FILES.iter().for_each(|(name, text)| fs::write(folder.join(name), text).unwrap());
    for (source, library) in [("driver.cpp", "libcuda.so.1"), ("compiler.cpp", "libnvrtc.so.12")] {
        let flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-pthread"];
        finish(command("c++").current_dir(&*folder).args(flags).args([source, "-o", library]))
            .success();
    }
    let path = folder.to_str().unwrap();
    let on = |device| {
        [
            ("LD_LIBRARY_PATH", path),
            ("MOCK_CUDA_FOLDER", path),
            ("TEST_DEVICE", device),
            ("PROPTEST_CASES", "150"),
        ]
    };
    for (variable, rank, expected) in [
        ("MPI_LOCALRANKID", "0", "cuda:0"),
        ("OMPI_COMM_WORLD_LOCAL_RANK", "1", "cuda:1"),
        ("MPI_LOCALRANKID", "2", "cuda:0"),
        ("SLURM_LOCALID", "3", "cuda:1"),
    ] {
        // As in a batch script, unless the case sets it again.
        let launcher = [("SLURM_LOCALID", "0"), (variable, rank), ("EXPECTED_DEVICE", expected)];
        rerun(&["--ignored", "auto_opens"], &[&on("auto")[..], &launcher].concat());
    }
    let modules = ["callers::", "errors::", "kernels::", "queues::", "staging::", "user_kernels::"];
    rerun(&[&modules[..], &["--skip", "without_drivers"]].concat(), &on("cuda"));
    // The second device is small, which keeps tuning short, and is newer than the compiler.
    rerun(&["shapes::"], &on("cuda:1"));
}

#[test]
#[ignore = "the test above runs it on the mock"]
fn auto_opens_the_gpu_of_this_rank() {
    let Ok(expected) = std::env::var("EXPECTED_DEVICE") else {
        return skip(Lack::Hardware, "the choice of a GPU, outside the mock of CUDA");
    };
    assert_eq!(crate::device().info().name, expected);
}
