//! Real jobs: the programs of tests/jobs, built against a StarPU that traces.

use std::ffi::OsStr;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::{clean_command, source, stdout_of};

static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let _lock = lock("starpu");
    stdout_of(&mut Command::new(source("scripts/build-starpu.sh"))).trim_end().into()
});

/// StarPU measures the machine at its first start, which jobs must not race to do.
static HOME: LazyLock<PathBuf> = LazyLock::new(|| {
    let (home, _lock) = (cache().join("home"), lock("home"));
    std::fs::create_dir_all(&home).unwrap();
    stdout_of(
        clean_command(tool("starpu_machine_display")).envs(machine()).env("STARPU_HOME", &home),
    );
    home
});

pub fn prefix() -> &'static Path {
    &PREFIX
}

/// One of StarPU's own programs, such as "starpu_fxt_tool".
pub fn tool(name: &str) -> PathBuf {
    prefix().join("bin").join(name)
}

/// Compiles tests/jobs/NAME.c, once. A name that starts with "mpi-" gets StarPU-MPI.
pub fn program(name: &str) -> PathBuf {
    compile(name, &[])
}

/// The same with more flags for the compiler, such as `-shared`.
pub fn compile(name: &str, more_flags: &[&str]) -> PathBuf {
    let mpi = name.starts_with("mpi-");
    let mut pkg_config = clean_command("pkg-config");
    pkg_config.env("PKG_CONFIG_PATH", prefix().join("lib/pkgconfig")).args(["--cflags", "--libs"]);
    let flags = stdout_of(pkg_config.arg(if mpi { "starpumpi-1.4" } else { "starpu-1.4" }));

    let text = source(format!("tests/jobs/{name}.c"));
    let program = cache().join(format!("{:016x}", fingerprint(&text, more_flags))).join(name);
    let _lock = lock(name);
    if !program.exists() {
        std::fs::create_dir_all(program.parent().unwrap()).unwrap();
        let partial = program.with_extension("partial");
        let mut compiler = clean_command(if mpi { "mpicc" } else { "cc" });
        compiler
            .args(["-O1", "-o"])
            .args([&partial, &text])
            .args(more_flags)
            .args(flags.split_whitespace());
        stdout_of(compiler.arg("-lm").arg(format!("-Wl,-rpath,{}/lib", prefix().display())));
        std::fs::rename(partial, &program).unwrap();
    }
    program
}

/// What a job needs, tracing apart: two workers (`STARPU_NCPU`), bound to no core.
pub fn environment(command: &mut Command) -> &mut Command {
    command.envs(machine()).env("STARPU_HOME", &*HOME)
}

/// A job that traces to `folder`/prof_file_user_0, with StarPU's default buffer.
pub fn job(name: &str, folder: &Path) -> Command {
    traced(program(name), folder)
}

/// The same under mpirun, with one worker a rank.
pub fn mpi_job(name: &str, ranks: usize, folder: &Path) -> Command {
    let mut command = traced("mpirun", folder);
    command.env("STARPU_NCPU", "1").arg("-np").arg(ranks.to_string()).arg(program(name));
    command
}

/// Where such a job leaves a rank's trace.
pub fn trace(folder: &Path, rank: usize) -> PathBuf {
    folder.join(format!("prof_file_user_{rank}"))
}

fn traced(program: impl AsRef<OsStr>, folder: &Path) -> Command {
    let mut command = clean_command(program);
    environment(&mut command).env("STARPU_FXT_TRACE", "1").env("STARPU_FXT_PREFIX", folder);
    command
}

fn machine() -> [(&'static str, &'static str); 14] {
    [
        ("STARPU_NCPU", "2"),
        ("STARPU_WORKERS_NOBIND", "1"),
        ("STARPU_WORKERS_GETBIND", "0"),
        ("STARPU_MPI_NOBIND", "1"),
        ("STARPU_HOSTNAME", "tests"),
        ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
        ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
        ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
        ("OMPI_MCA_hwloc_base_binding_policy", "none"),
        ("OMPI_MCA_mpi_yield_when_idle", "1"),
        // Shared memory between ranks, and loopback between them and mpirun.
        ("OMPI_MCA_pml", "ob1"),
        ("OMPI_MCA_btl", "self,vader"),
        ("OMPI_MCA_btl_vader_single_copy_mechanism", "none"),
        ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ]
}

/// Changes with a job's text, the headers beside it, its flags and StarPU's place.
fn fingerprint(text: &Path, flags: &[&str]) -> u64 {
    let siblings = text.parent().unwrap().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut inputs: Vec<_> =
        siblings.filter(|path| path.extension() == Some("h".as_ref())).collect();
    inputs.push(text.to_owned());
    inputs.sort();
    let mut hasher = DefaultHasher::new();
    (prefix(), flags).hash(&mut hasher);
    inputs.iter().for_each(|path| std::fs::read(path).unwrap().hash(&mut hasher));
    hasher.finish()
}

fn cache() -> PathBuf {
    crate::scratch_folder().join("starpu")
}

/// Keeps other threads and test binaries out until it is dropped.
fn lock(name: &str) -> File {
    std::fs::create_dir_all(cache()).unwrap();
    let file = File::create(cache().join(format!("{name}.lock"))).unwrap();
    file.lock().unwrap();
    file
}

/// Runs `shapes locks FACTOR` under `fxtail run`, as one point of a sweep. Its kernels sleep.
pub fn run_for_sweep(output: &Path, workers: &str, factor: &str, flags: &[&str]) {
    let traces = tempfile::tempdir().unwrap();
    let mut run = crate::Daemon::command("run");
    environment(&mut run).env("STARPU_NCPU", workers);
    run.arg("--trace-dir").arg(traces.path()).arg("--output").arg(output).args(flags).arg("--");
    stdout_of(run.arg(program("shapes")).args(["locks", factor]));
}
