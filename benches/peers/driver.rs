//! Compiles the C driver, and runs a list of cases through it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fmt, io};

/// The sources that time a library, beside the library's own file.
pub const WORKLOADS: &[&str] = &[
    "workloads/buffers.c",
    "workloads/choice.c",
    "workloads/collective.c",
    "workloads/forest.c",
    "workloads/overlap.c",
    "workloads/rate.c",
    "workloads/transfer.c",
];

/// A call that waited for another rank over TCP sent a segment each way. A little is allowed for
/// segments that two calls share.
const MIN_SEGMENTS: f64 = 1.8;

/// What became of a case.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Value(f64),
    /// The data were not what they must be.
    Wrong,
    /// It ran out of time.
    CutOff,
    /// It should have crossed TCP each way in every call, and did not.
    Bypassed,
    /// The job ended with an error.
    Failed,
}

impl Outcome {
    pub fn value(self) -> Option<f64> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }

    pub fn parse(word: &str) -> Option<Self> {
        let mut verdicts = [Self::Wrong, Self::CutOff, Self::Bypassed, Self::Failed].into_iter();
        verdicts.find(|verdict| verdict.to_string() == word).or(word.parse().ok().map(Self::Value))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Value(value) => value.fmt(out),
            Self::Wrong => out.write_str("wrong"),
            Self::CutOff => out.write_str("cut-off"),
            Self::Bypassed => out.write_str("bypassed"),
            Self::Failed => out.write_str("failed"),
        }
    }
}

/// The folder of the driver's sources.
fn sources() -> PathBuf {
    testkit::repository().join("benches/peers/driver")
}

/// The flags for headers in `include` and libraries in `lib`.
pub fn search_flags(include: &Path, lib: &Path) -> Vec<String> {
    let (include, lib) = (include.display(), lib.display());
    // An old-style run path, which outranks the LD_LIBRARY_PATH that Cargo sets.
    let run_path = format!("-Wl,--disable-new-dtags,-rpath,{lib}");
    vec![format!("-isystem{include}"), format!("-L{lib}"), run_path]
}

/// The flags that link the `libsateen.so` of this build.
pub fn sateen_flags() -> Vec<String> {
    let include = testkit::repository().join("include");
    let lib = testkit::c_library().with_file_name("");
    [search_flags(&include, &lib), vec!["-lsateen".into()]].concat()
}

/// Builds `program` from the common sources and `files`, which are relative to the driver's folder.
pub fn compile(compiler: &str, program: &Path, files: &[&str], flags: &[String]) -> io::Result<()> {
    let mut words = compiler.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or(compiler));
    command.args(words);
    command.args(["-std=gnu11", "-D_GNU_SOURCE", "-O2", "-Wall", "-Wextra", "-Werror", "-pthread"]);
    command.args(
        ["main.c", "timing.c", "layout.c"].iter().chain(files).map(|file| sources().join(file)),
    );
    let explain = |cause| io::Error::other(format!("cannot build {}: {cause}", program.display()));
    let output = command.arg("-o").arg(program).args(flags).output();
    let output = output.map_err(|cause| explain(format!("{compiler}: {cause}")))?;
    if !output.status.success() {
        return Err(explain(String::from_utf8_lossy(&output.stderr).into_owned()));
    }
    Ok(())
}

/// A way to run a compiled driver.
pub struct Launch {
    /// The command's words before the program.
    pub launcher: Vec<OsString>,
    pub program: PathBuf,
    pub over_tcp: bool,
    /// The time for one case.
    pub seconds: u32,
}

impl Launch {
    /// Where the jobs' output gathers.
    pub fn log(&self) -> PathBuf {
        self.program.with_extension("log")
    }

    /// An outcome for each case. They share one job, and a further one after each that ends it.
    pub fn run(&self, cases: &[String]) -> io::Result<Vec<Outcome>> {
        let mut outcomes = Vec::new();
        while outcomes.len() < cases.len() {
            let remaining = &cases[outcomes.len()..];
            let printed = self.run_job(remaining)?;
            let mut lines = printed.lines();
            for _ in remaining {
                let line = lines.next().unwrap_or_default();
                let figure = self.figure(line);
                outcomes.push(figure.or(Outcome::parse(line)).unwrap_or(Outcome::Failed));
                if figure.is_none() {
                    break;
                }
            }
        }
        Ok(outcomes)
    }

    fn figure(&self, line: &str) -> Option<Outcome> {
        let (value, segments) = line.strip_prefix("ok ")?.split_once(' ')?;
        let bypassed = self.over_tcp && segments.parse::<f64>().ok()? < MIN_SEGMENTS;
        if bypassed { Some(Outcome::Bypassed) } else { Outcome::parse(value) }
    }

    fn run_job(&self, cases: &[String]) -> io::Result<String> {
        let [input, output] = ["cases", "results"].map(|kind| self.program.with_extension(kind));
        fs::write(&input, cases.join("\n"))?;
        fs::write(&output, "")?;
        let log = File::options().append(true).create(true).open(self.log())?;
        // The driver cuts a case off by itself. This is for a launcher that hangs.
        let limit = 30 + self.seconds as usize * cases.len();
        let mut job = Command::new("timeout");
        job.args(["--foreground", "--kill-after=3", &limit.to_string()]).args(&self.launcher);
        job.arg(&self.program).arg(input).arg(&output).arg(self.seconds.to_string());
        job.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).status()?;
        fs::read_to_string(output)
    }
}
