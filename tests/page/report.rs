//! The file that `fxtail report` writes. web/tests/cases/afterwards.js opens it in a browser.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

use support::{FXTAIL, Recording, clean_command};

/// The exit status, and what was printed as errors.
fn report(paths: &[&Path], output: &Path) -> (Option<i32>, String) {
    let ran =
        clean_command(*FXTAIL).arg("report").args(paths).arg("-o").arg(output).output().unwrap();
    (ran.status.code(), String::from_utf8_lossy(&ran.stderr).into_owned())
}

#[test]
fn a_report_of_a_private_trace_is_private_and_refers_to_no_other_file() {
    let (recording, folder) = (Recording::unpack("1.4.7-opencl"), TempDir::new().unwrap());
    let (trace, file) = (&recording.traces[0], folder.path().join("report.html"));
    fs::set_permissions(trace, fs::Permissions::from_mode(0o600)).unwrap();
    assert_eq!(report(&[trace], &file), (Some(0), String::new()));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let text = fs::read_to_string(file).unwrap();
    for attribute in [" href=\"", " src=\""] {
        let targets: Vec<_> = text.split(attribute).skip(1).collect();
        assert!(!targets.is_empty() && targets.iter().all(|target| target.starts_with("data:")));
    }
}

#[test]
fn a_report_never_replaces_its_input_and_names_what_it_cannot_read_or_write() {
    let (recording, folder) = (Recording::unpack("1.4.7-opencl"), TempDir::new().unwrap());
    let (trace, before) = (recording.traces[0].as_path(), recording.bytes());
    let (file, absent) = (folder.path().join("report.html"), folder.path().join("absent"));
    let refusals = [
        (trace, "it is one of the inputs"),
        (folder.path(), "it is a folder"),
        (&absent.join("report.html"), "there is no folder"),
    ];
    for (output, cause) in refusals {
        let (status, errors) = report(&[trace], output);
        assert!(status == Some(1) && errors.contains(cause), "{errors}");
    }
    assert!(recording.bytes() == before);

    assert_eq!(report(&[&absent], &file).0, Some(1));
    assert!(!file.exists());
    let (status, errors) = report(&[&absent, trace], &file);
    assert!(status == Some(1) && errors.contains("absent") && file.exists(), "{errors}");
}
