//! A result stays usable: in a copy, for its owner, and when a command is told to write over it.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;

use crate::{Outcome, output_of, run_folders};
use support::{Recording, clean_command, stdout_of};

#[test]
fn a_result_without_its_manifest_opens_and_converts() {
    let recording = Recording::unpack("1.4.7-odd-names");
    let output = output_of(&recording);
    let folder = &run_folders(output.path())[0];
    fs::remove_file(folder.join("run.json")).unwrap();
    for path in [folder, output.path()] {
        let tasks =
            &Outcome::of(&["summary", "--json"], &[path]).json()["traces"][0]["tasks_executed"];
        assert_eq!(*tasks, recording.expected()["traces"][0]["tasks_executed"]);
        let converted = Outcome::of(&["convert", "--only", "paje", "-o", "-", "-i"], &[path]);
        assert_eq!(converted.text.as_bytes(), fs::read(folder.join("paje.trace")).unwrap());
    }
}

#[test]
fn as_root_the_owner_of_a_private_trace_reads_all_of_a_services_result_and_nobody_else_any() {
    let (owner, stranger) = (61_001, 61_002);
    let recording = Recording::unpack("1.4.7-odd-names");
    chown(&recording.traces[0], Some(owner), Some(owner)).unwrap();
    fs::set_permissions(&recording.traces[0], fs::Permissions::from_mode(0o600)).unwrap();
    let output = output_of(&recording);
    fs::set_permissions(output.path(), fs::Permissions::from_mode(0o755)).unwrap();
    for file in run_folders(output.path())[0].read_dir().unwrap().map(|entry| entry.unwrap().path())
    {
        let reads = |user| {
            clean_command("cat")
                .current_dir("/")
                .uid(user)
                .gid(user)
                .arg(&file)
                .output()
                .unwrap()
                .status
                .success()
        };
        assert!(reads(owner) && !reads(stranger), "{file:?}");
    }
}

#[test]
fn no_output_replaces_what_is_stored() {
    let recording = Recording::unpack("1.4.7-odd-names");
    let output = output_of(&recording);
    let folder = &run_folders(output.path())[0];
    let job = output.path().join("job-7.0.json");
    fs::write(&job, Outcome::of(&["summary", "--json"], &[folder]).text).unwrap();
    let link = output.path().join("link.html");
    stdout_of(clean_command("ln").arg("--symbolic").arg(folder.join("timeline.bin")).arg(&link));

    let elsewhere = tempfile::tempdir().unwrap();
    let other_trace = elsewhere.path().join("other.trace");
    fs::copy(&Recording::unpack("1.4.7-cholesky").traces[0], &other_trace).unwrap();
    let tables = Outcome::of(&["convert", "--only", "csv", "-o", "x", "-i"], &[folder]);
    assert!(tables.errors.contains("-d chooses the folder"), "{}", tables.errors);

    let in_folder = ["timeline.bin", "summary.json", "run.json"].map(|name| folder.join(name));
    for target in in_folder.iter().chain([&job, &link, &other_trace]) {
        let before = fs::read(target).unwrap();
        for command in [&["report"][..], &["convert", "--only", "paje", "-i"]] {
            let outcome = Outcome::of(command, &[output.path(), "-o".as_ref(), target]);
            assert_eq!(outcome.code, Some(1), "{command:?} {target:?}");
            assert!(fs::read(target).unwrap() == before, "{command:?} {target:?}");
        }
    }
    for _ in 0..2 {
        assert_eq!(
            Outcome::of(&["report"], &[folder, &"-o".into(), &folder.join("report.html")]).code,
            Some(0)
        );
    }
}

#[test]
fn a_jobs_file_keeps_its_labels_when_its_trace_is_read_again() {
    let (recording, folder) = (Recording::unpack("1.4.7-odd-names"), tempfile::tempdir().unwrap());
    let mut saved = Outcome::of(&["summary", "--json"], &recording.traces).json();
    saved["traces"][0]["labels"] = serde_json::json!({"day": "1"});
    let file = folder.path().join("job-7.json");
    fs::write(&file, saved.to_string()).unwrap();
    let reread = Outcome::of(&["summary", "--json", "--group-names"], &[file]).json();
    assert_eq!(reread["jobs"][0]["labels"]["day"], "1");
}
