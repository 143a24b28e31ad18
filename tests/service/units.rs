//! The files of systemd/.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use support::{Daemon, FXTAIL, Recording, clean_command, source, starpu, stdout_of, wait_for};

const UNITS: [&str; 2] = ["systemd/system/fxtail.service", "systemd/user/fxtail.service"];

/// A copy of a unit that systemd can check: with the built program, and the user's with its sandbox.
fn copy_of(unit: &str, folder: &TempDir) -> PathBuf {
    let mut text = fs::read_to_string(source(unit)).unwrap().replace("/usr/bin/fxtail", *FXTAIL);
    if unit == UNITS[1] {
        text += &fs::read_to_string(source("systemd/user/sandbox.conf")).unwrap();
    }
    let copy = folder.path().join("fxtail.service");
    fs::write(&copy, text).unwrap();
    copy
}

#[test]
#[ignore = "needs systemd-analyze"]
fn both_units_score_2_5_or_better() {
    for unit in UNITS {
        let folder = TempDir::new().unwrap();
        let mut analyze = clean_command("systemd-analyze");
        analyze.args(["security", "--offline=true"]).arg(copy_of(unit, &folder));
        let report = stdout_of(&mut analyze);
        let score = report.rsplit_once("fxtail.service: ").unwrap().1.split(' ').next().unwrap();
        assert!(score.parse::<f64>().unwrap() <= 2.5, "{unit}: {report}");
    }
}

#[test]
#[ignore = "needs systemd-analyze"]
fn systemd_understands_every_line_of_both_units() {
    for unit in UNITS {
        let folder = TempDir::new().unwrap();
        let copy = copy_of(unit, &folder);
        let mut verify = clean_command("systemd-analyze");
        let output = verify.args(["verify", "--man=no"]).arg(copy).output().unwrap();
        let complaints = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !complaints.contains("fxtail"), "{unit}: {complaints}");
    }
}

fn setting(key: &str) -> String {
    let unit = fs::read_to_string(source(UNITS[0])).unwrap();
    let values = unit.lines().filter_map(|line| line.strip_prefix(key)?.strip_prefix('='));
    values.collect::<Vec<_>>().join(" ")
}

#[test]
fn the_system_unit_shows_the_folders_of_its_configuration() {
    let text = fs::read_to_string(source("systemd/config.toml")).unwrap();
    let config: toml::Table = toml::from_str(&text).unwrap();
    let shown = setting("BindReadOnlyPaths");
    for path in config["watch"]["paths"].as_array().unwrap() {
        assert!(
            shown.split(' ').any(|shown| Some(shown.trim_start_matches('-')) == path.as_str()),
            "{path}"
        );
    }
    let state = format!("/var/lib/{}", setting("StateDirectory"));
    assert_eq!(config["output"]["dir"].as_str().unwrap(), state);
    assert_eq!(setting("CapabilityBoundingSet"), "CAP_DAC_READ_SEARCH");
}

#[test]
fn the_system_unit_can_report_readiness_from_its_root_on_systemd_239() {
    assert!(setting("BindReadOnlyPaths").split(' ').any(|path| path == "-/run/systemd/notify"));
}

/// A user manager can apply these only inside a user namespace.
#[test]
fn the_user_unit_has_no_setting_that_needs_a_user_namespace() {
    let unit = fs::read_to_string(source(UNITS[1])).unwrap();
    let needy =
        ["Private", "Protect", "Capability", "Read", "Bind", "Root", "Inaccessible", "Proc"];
    for line in unit.lines() {
        assert!(!needy.iter().any(|start| line.starts_with(start)), "{line}");
    }
}

fn as_user(id: u32) -> Command {
    let mut command = clean_command("setpriv");
    command.args([format!("--reuid={id}"), format!("--regid={id}"), "--clear-groups".into()]);
    command
}

#[test]
#[ignore = "needs root"]
fn as_root_the_units_capability_reads_a_closed_folder_for_its_owner_alone() {
    let (service, owner, stranger) = (64001, 64002, 64003);
    let node = TempDir::new().unwrap();
    let (binary, watched) = (node.path().join("fxtail"), node.path().join("tmp"));
    let (output, closed) = (node.path().join("output"), watched.join("job"));
    let make = |folder: &Path, user, mode| {
        fs::create_dir_all(folder).unwrap();
        fs::set_permissions(folder, Permissions::from_mode(mode)).unwrap();
        chown(folder, Some(user), Some(user)).unwrap();
    };
    make(node.path(), 0, 0o755);
    make(&watched, 0, 0o1777);
    make(&output, service, 0o755);
    make(&closed, owner, 0o700);
    stdout_of(clean_command("install").arg(*FXTAIL).arg(&binary));

    let capability = setting("AmbientCapabilities").to_lowercase().replace("cap_", "-all,+");
    let mut command = as_user(service);
    for set in ["--inh-caps", "--ambient-caps", "--bounding-set"] {
        command.arg(format!("{set}={capability}"));
    }
    command.arg("--no-new-privs").arg(binary).args(["watch", "--listen", "127.0.0.1:0"]);
    let daemon = Daemon::start(command.arg("--output").arg(&output).arg(&watched));

    let recording = Recording::unpack("1.4.7-cholesky");
    let (unwatched, trace) = (&recording.traces[0], closed.join("prof_file_user_0"));
    chown(unwatched, Some(owner), Some(owner)).unwrap();
    daemon.wait_for_log("watching");
    fs::rename(unwatched, trace).unwrap();
    let tasks = recording.expected()["traces"][0]["tasks_executed"].as_f64().unwrap();
    daemon.wait_for_metric("starpu_tasks_executed_total", &[], tasks);

    let paje = wait_for("the Paje file", || {
        let mut files = output.read_dir().ok()?.flatten().map(|run| run.path().join("paje.trace"));
        files.find(|file| file.metadata().is_ok_and(|metadata| metadata.len() > 0))
    });
    let reads = |user| as_user(user).arg("head").arg(&paje).output().unwrap().status.success();
    assert!(reads(owner));
    assert!(!reads(stranger));
}

#[test]
#[ignore = "needs StarPU"]
fn the_sbatch_example_runs_a_job_under_fxtail() {
    let folder = TempDir::new().unwrap();
    let path = |name| folder.path().join(name);
    // Slurm's part, for one rank, and a port that is surely free.
    let srun = format!(
        "#!/bin/sh\n\
         until [ \"$1 $2\" = 'fxtail run' ]; do shift || exit; done\n\
         shift 2\n\
         exec '{}' run --listen 127.0.0.1:0 \"$@\"\n",
        *FXTAIL
    );
    fs::write(path("srun.sh"), srun).unwrap();
    stdout_of(clean_command("install").arg(path("srun.sh")).arg(path("srun")));
    let work = folder.path().to_str().unwrap();

    let mut batch = clean_command("bash");
    starpu::environment(&mut batch).env("PATH", format!("{work}:/usr/bin:/bin"));
    batch.env("SLURM_JOB_ID", "12").env("SLURM_SUBMIT_DIR", work).env("TMPDIR", work);
    batch.arg(source("systemd/example.sbatch"));
    stdout_of(batch.arg(starpu::program("known-job")).args(["20", "1000", "2"]));

    let runs = path("fxtail-12").read_dir().unwrap().map(|run| run.unwrap().path());
    let paje = runs.filter_map(|run| fs::read_to_string(run.join("paje.trace")).ok()).next();
    assert!(paje.unwrap().contains("work"));
}
