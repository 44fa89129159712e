//! Reserved huge pages under a control group's limit.

use std::path::Path;

use sateen::{Job, Window};
use testkit::gauges::MIB;

/// The size of the pages under `address`, in KiB.
fn page_size(address: usize) -> usize {
    let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
    let holds = |line: &str| {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        let [start, end] = [start, end].map(|text| usize::from_str_radix(text, 16).ok());
        Some((start?..end?).contains(&address))
    };
    let mut lines = maps.lines().skip_while(|line| holds(line) != Some(true));
    let size = lines.find_map(|line| line.strip_prefix("KernelPageSize:")).unwrap();
    size.trim_end_matches("kB").trim().parse().unwrap()
}

/// It needs 8 reserved huge pages, and `TEST_HUGETLB_GROUP`: an empty control group that has
/// `hugetlb.2MB.max` and is mounted outside `/sys`, which the hosts of the tests replace.
#[test]
#[ignore = "needs a machine of its own; run by make test-rdma"]
fn a_window_over_the_limit_takes_other_pages() {
    let group = std::env::var("TEST_HUGETLB_GROUP").expect("TEST_HUGETLB_GROUP is set");
    let limit_file = Path::new(&group).join("hugetlb.2MB.max");
    let enter = |limit| format!("echo {limit} >{limit_file:?} && echo $$ >{group}/cgroup.procs");
    // The headers take one page, and each piece two.
    for (limit, reserved) in [(10 * MIB, true), (8 * MIB, false), (0, false)] {
        let script = format!("{} && exec \"$@\"", enter(limit));
        testkit::job(2).shell(&script).run(|| expect_pages(|_| reserved));
    }
    // A host that is not refused keeps its pages.
    let script = format!("if [ $PMI_RANK = 1 ]; then {}; fi && exec \"$@\"", enter(0));
    let job = testkit::job(2).hosts(2).shell(&script);
    job.run(|| expect_pages(|rank| rank == 0));
}

fn expect_pages(are_reserved_at: impl Fn(usize) -> bool) {
    let job = Job::init().unwrap();
    let window = Window::allocate(&job, 4 * MIB).unwrap();
    window.local().write(0, &vec![1_u8; 4 * MIB]).unwrap();
    let start = window.direct_pointer(job.rank()).unwrap().unwrap();
    assert_eq!(page_size(start.addr()) == 2048, are_reserved_at(job.rank()));
    window.free().unwrap();
    job.finalize().unwrap();
}
