//! `fxtail doctor PROGRAM`, on StarPU built with FxT and on Debian's, built without.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::doctor::{assert_report, doctor};
use support::{FXTAIL, clean_command, starpu, stdout_of};

/// Leaves a file behind if any of its code runs, also under a loader that only lists libraries.
const TELLTALE: &str = r#"
    #include <stdio.h>
    int starpu_init(void *);
    __attribute__((constructor)) static void tell(void) { fopen("it-ran", "w"); }
    int start(void) { return starpu_init(0); }
"#;

fn compile(folder: &Path, name: &str, text: &str, flags: &[&str]) -> PathBuf {
    std::fs::write(folder.join("text.c"), text).unwrap();
    stdout_of(
        clean_command("cc").current_dir(folder).args(["text.c", "-s", "-o", name]).args(flags),
    );
    folder.join(name)
}

fn program_on(folder: &Path, library: &Path) -> PathBuf {
    let text = format!("{TELLTALE} int main(void) {{ return start(); }}");
    compile(folder, "job", &text, &[library.to_str().unwrap()])
}

fn tracing_library() -> PathBuf {
    starpu::prefix().join("lib/libstarpu-1.4.so")
}

#[test]
#[ignore = "needs StarPU"]
fn a_starpu_with_fxt_is_found_by_path_on_path_and_behind_libtool() {
    let (folder, job) = (TempDir::new().unwrap(), starpu::program("known-job"));
    let texts = ["ok    program  StarPU 1.4", "it can trace"];
    assert_report(doctor(folder.path()).arg(&job), 0, &texts);
    assert_report(
        doctor(folder.path()).env("PATH", job.parent().unwrap()).arg("known-job"),
        0,
        &texts,
    );

    std::fs::create_dir(folder.path().join(".libs")).unwrap();
    std::fs::copy(&job, folder.path().join(".libs/job")).unwrap();
    std::fs::write(folder.path().join("job"), "#!/bin/sh\n").unwrap();
    assert_report(doctor(folder.path()).arg("job"), 0, &texts);
}

#[test]
#[ignore = "needs Debian's libstarpu-dev"]
fn debians_starpu_cannot_trace() {
    let files = stdout_of(clean_command("dpkg-query").args(["--listfiles", "libstarpu-dev"]));
    let library =
        files.lines().find(|file| file.contains("/libstarpu-1.") && file.ends_with(".so"));
    let folder = TempDir::new().unwrap();
    let job = program_on(folder.path(), library.unwrap().as_ref());
    assert_report(doctor(folder.path()).arg(job), 1, &["built without FxT", "--with-fxt"]);
}

#[test]
#[ignore = "needs StarPU"]
fn the_library_path_decides_and_the_program_never_runs() {
    let folder = TempDir::new().unwrap();
    let mut command = doctor(folder.path());
    command.arg(program_on(folder.path(), &tracing_library()));
    let report = assert_report(&mut command, 1, &["FAIL  program", "libstarpu-1.4.so"]);
    assert!(!report.contains("it can trace"), "{report}");
    assert_report(command.env("LD_LIBRARY_PATH", starpu::prefix().join("lib")), 0, &["can trace"]);
    assert!(!folder.path().join("it-ran").exists());
}

#[test]
#[ignore = "needs StarPU"]
fn starpu_is_found_behind_another_library() {
    let folder = TempDir::new().unwrap();
    let library = tracing_library();
    let rpath = format!("-Wl,-rpath,{}", library.parent().unwrap().display());
    let flags = ["-shared", "-fPIC", library.to_str().unwrap(), &rpath];
    compile(folder.path(), "libsolver.so", TELLTALE, &flags);
    let text = "int start(void); int main(void) { return start(); }";
    let job = compile(folder.path(), "job", text, &["-L.", "-lsolver", "-Wl,-rpath,$ORIGIN"]);
    assert_report(doctor(folder.path()).arg(job), 0, &["it can trace"]);
    assert!(!folder.path().join("it-ran").exists());
}

#[test]
fn what_is_no_starpu_program_is_named_as_such() {
    let folder = TempDir::new().unwrap();
    let path = |name| folder.path().join(name);
    std::fs::write(path("script"), "#!/bin/sh\ntouch it-ran\n").unwrap();
    std::fs::write(path("empty"), "").unwrap();
    std::fs::write(path("cut"), &std::fs::read("/bin/sh").unwrap()[..200]).unwrap();
    nix::unistd::mkfifo(&path("fifo"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    for (program, text) in [
        ("sh", "does not link to StarPU"),
        (*FXTAIL, "does not link to StarPU"),
        ("./script", "is a script"),
        ("./empty", "not an executable"),
        ("./cut", "cut: Invalid ELF"),
        ("./fifo", "not a regular file"),
        (".", "not a regular file"),
        ("no-such-program", "no such file"),
    ] {
        assert_report(doctor(folder.path()).arg(program), 1, &["FAIL  program", text]);
    }
    assert!(!path("it-ran").exists());
}

#[test]
#[ignore = "needs StarPU"]
fn it_says_whether_runs_library_will_take_effect() {
    let (folder, job) = (TempDir::new().unwrap(), starpu::program("known-job"));
    let works = ["ok    preload", "will keep tracing on, and make it cheaper"];
    assert_report(doctor(folder.path()).arg(&job), 0, &works);
    let mut homeless = doctor(folder.path());
    homeless.env("XDG_CACHE_HOME", "/a:b").env("FXTAIL_TRACE_DIR", "c d").arg(&job);
    assert_report(
        &mut homeless,
        0,
        &["will not take effect, because /a:b/fxtail has a space or a colon"],
    );

    // A static StarPU is known by these texts.
    let text = r#"char a[] = "The StarPU watchdog detected", b[] = "fut_setup"; int main() {}"#;
    let inside = compile(folder.path(), "static", text, &[]);
    assert_report(doctor(folder.path()).arg(inside), 0, &["StarPU is linked statically"]);
}
