//! Small, full and frozen disks. Each is made for its test, in a mount namespace of the test's own.

use std::fs;
use std::io::Read;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use support::scene::{EXECUTED, Scene, at_gate, children_of, finish, summaries};
use support::{Daemon, FXTAIL, Process, clean_command, fxtail, starpu, stdout_of, wait_until};

pub struct Disk(PathBuf);

impl Disk {
    /// `kind` is what `mount` takes before the place.
    pub fn mount(scene: &Scene, name: &str, kind: &str) -> Disk {
        // It holds for this thread, and for what it starts.
        unshare(CloneFlags::CLONE_NEWNS).unwrap();
        mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&str>)
            .unwrap();
        let disk = Disk(scene.path(name));
        fs::create_dir(&disk.0).unwrap();
        stdout_of(
            clean_command("mount").args(kind.split(' ')).arg(&disk.0).current_dir(scene.path("")),
        );
        disk
    }

    pub fn small(scene: &Scene, name: &str, mebibytes: u32) -> Disk {
        Disk::mount(scene, name, &format!("-t tmpfs -o size={mebibytes}M none"))
    }

    fn freezable(scene: &Scene, name: &str) -> Disk {
        fs::File::create(scene.path("image")).unwrap().set_len(100 << 20).unwrap();
        stdout_of(clean_command("mkfs.ext4").arg("-q").arg(scene.path("image")));
        Disk::mount(scene, name, "-o loop image")
    }

    fn freeze(&self) {
        stdout_of(clean_command("fsfreeze").arg("--freeze").arg(&self.0));
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = clean_command("fsfreeze").arg("--unfreeze").arg(&self.0).output();
        let _ = clean_command("umount").arg("--lazy").arg(&self.0).output();
    }
}

fn then_exit_7(scene: &Scene, steps: &str) -> Command {
    let mut command = scene.run_starpu("sh");
    command.args(["-c", &format!("$0 {steps}; touch ended; exit 7")]);
    command.arg(starpu::program("steered-job"));
    command
}

#[test]
#[ignore = "needs StarPU and fsfreeze"]
fn as_root_a_frozen_output_disk_delays_neither_the_status_nor_the_end_of_the_pipes() {
    let scene = Scene::new();
    let disk = Disk::freezable(&scene, "output");
    let mut command = then_exit_7(&scene, "init work=100 await=go work=5000 shutdown");
    let mut run = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut pipe = run.stderr.take().unwrap();
    let reader = std::thread::spawn(move || {
        let mut said = String::new();
        pipe.read_to_string(&mut said).map(|_| said)
    });
    wait_until("the Paje file", || !scene.paje_files().is_empty());
    disk.freeze();
    scene.open("go");
    wait_until("run to end", || run.try_wait().unwrap().is_some());
    wait_until("its standard error to end", || reader.is_finished());
    assert_eq!(run.wait().unwrap().code(), Some(7));
    let said = reader.join().unwrap().unwrap();
    assert!(said.contains(" tasks in ") && said.contains("a disk is stalled"), "{said}");
}

#[test]
#[ignore = "needs StarPU and fsfreeze"]
fn as_root_a_second_signal_ends_the_wait_for_a_frozen_trace_disk() {
    let scene = Scene::new();
    let disk = Disk::freezable(&scene, "traces");
    let mut command = scene.run_job("steered-job", "init work=100 await=never");
    let mut run = Daemon::start(&mut command);
    let job = at_gate(&run, "never");
    run.wait_for_metric(EXECUTED, &[], 100.0);
    disk.freeze();
    run.signal(Signal::SIGTERM);
    let has_ended = |pid: Pid| {
        kill(pid, None).is_err()
            || fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|it| it.contains(") Z "))
    };
    wait_until("the job to end", || has_ended(job));
    wait_until("run to end", || {
        run.signal(Signal::SIGTERM);
        !run.is_running()
    });
    assert_eq!(std::os::unix::process::ExitStatusExt::signal(&run.wait()), Some(libc::SIGTERM));
    assert!(!run.logs().contains("gave up"), "{}", run.logs());
}

#[test]
#[ignore = "needs StarPU"]
fn as_root_the_tail_file_leaves_the_trace_its_room() {
    let scene = Scene::new();
    // The trace takes about 19 MiB of it.
    let _disk = Disk::small(&scene, "traces", 28);
    let steps = "init work=2000 await=more work=10000 await=end shutdown";
    let mut run = Daemon::start(&mut scene.run_job("steered-job", steps));
    run.wait_for_metric(EXECUTED, &[], 2000.0);
    scene.open("more");
    at_gate(&run, "end");
    run.wait_for_log("its last room is left to the trace");
    scene.open("end");
    assert!(run.wait().success());
    let trace = &summaries(&scene.traces())[0];
    assert_eq!((&trace["tasks_executed"], &trace["status"]), (&12000.into(), &"finished".into()));
    assert!(run.logs().contains("12000 tasks in"), "{}", run.logs());
}

#[test]
#[ignore = "needs StarPU"]
fn as_root_the_paje_file_leaves_the_job_its_room() {
    let scene = Scene::new();
    let _disk = Disk::small(&scene, "output", 16);
    let script = "$0 init work=16000 await=end shutdown; head -c 9M /dev/zero > output/result";
    let mut command = scene.run_starpu("sh");
    let mut run = Daemon::start(command.args(["-ec", script]).arg(starpu::program("steered-job")));
    run.wait_for_metric(EXECUTED, &[], 16000.0);
    scene.open("end");
    assert!(run.wait().success());
}

#[test]
#[ignore = "needs StarPU"]
fn as_root_a_full_trace_disk_is_named_by_run_and_afterwards() {
    let scene = Scene::new();
    let _disk = Disk::small(&scene, "traces", 8);
    let mut command = scene.run_job("steered-job", "init work=100 await=more work=9000 shutdown");
    let mut run = Daemon::start(&mut command);
    run.wait_for_metric(EXECUTED, &[], 100.0);
    scene.open("more");
    assert!(run.wait().success());
    let later = summaries(&scene.traces())[0]["warnings"].to_string();
    let said = run.logs();
    assert!(said.contains("the trace disk is full") && !said.contains("two jobs"), "{said}");
    assert!(later.contains("the trace disk is full") && !later.contains("two jobs"), "{later}");
}

#[test]
#[ignore = "needs StarPU"]
fn as_root_so_is_one_that_was_full_only_between_two_looks() {
    let scene = Scene::new();
    let _disk = Disk::small(&scene, "traces", 60);
    let steps = "init work=2000 await=full work=2500 await=free work=1 await=end shutdown";
    let mut run = Daemon::start(scene.steer(&[], steps).env("STARPU_TRACE_BUFFER_SIZE", "1"));
    run.wait_for_metric(EXECUTED, &[], 2000.0);
    let supervisor = Pid::from_raw(children_of(run.pid())[0] as i32);
    kill(supervisor, Signal::SIGSTOP).unwrap();
    fs::write(scene.path("traces/other"), vec![1; 60 << 20]).unwrap_err();
    scene.open("full");
    at_gate(&run, "free");
    fs::remove_file(scene.path("traces/other")).unwrap();
    scene.open("free");
    at_gate(&run, "end");
    kill(supervisor, Signal::SIGCONT).unwrap();
    run.wait_for_trace("the loss", |run| run["storage"]["is_full"] == true);
    scene.open("end");
    assert!(run.wait().success());
    assert!(run.logs().contains("the trace disk is full"), "{}", run.logs());
}

#[test]
fn as_root_a_disk_that_cannot_punch_holes_is_named_by_run_and_by_doctor() {
    let scene = Scene::new();
    let _disk = Disk::mount(&scene, "traces", "-t ramfs none");
    let said = finish(scene.run_with(&["--keep", "1GB"]).arg("true"), 0);
    assert!(
        said.contains("holes cannot be punched") && said.contains("--keep has no effect"),
        "{said}"
    );
    let mut doctor = fxtail();
    doctor.args(["doctor", "--listen", "off"]).env("FXTAIL_TRACE_DIR", "traces/new");
    let report = stdout_of(doctor.current_dir(scene.path("")));
    assert!(report.contains("traces/new cannot be trimmed"), "{report}");
}

#[test]
fn as_root_doctor_warns_of_a_trace_folder_with_little_room() {
    let scene = Scene::new();
    let _disk = Disk::small(&scene, "small", 8);
    let mut doctor = clean_command(*FXTAIL);
    doctor.args(["doctor", "--listen", "off"]).env("TMPDIR", scene.path("small"));
    let mut doctor = Process::spawn(doctor.current_dir(scene.path("")));
    assert!(doctor.wait().success());
    let expected = "small, with 8.4 MB free: room for about 4 thousand tasks, and less than two";
    assert!(doctor.stdout().contains(expected), "{}", doctor.stdout());
}
