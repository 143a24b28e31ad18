//! What each of fxtail's views says of a job's ending.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::{Daemon, Metrics, Socket, fxtail, stdout_of};

/// What all views have to agree on.
pub struct Told<'a> {
    pub kind: &'a str,
    /// A part of the sentence.
    pub words: &'a str,
    pub culprit: Option<u32>,
}

impl Told<'_> {
    #[track_caller]
    pub fn assert_in_job(&self, view: &str, job: &Value) {
        let sentence = job["ending"]["sentence"].as_str().unwrap_or_default();
        let said = (job["ending"]["kind"].as_str(), job["culprit_rank"].as_u64());
        let wanted = (Some(self.kind), self.culprit.map(u64::from));
        assert_eq!(said, wanted, "{view}: {}", job["headline"]);
        assert!(sentence.contains(self.words), "{view}: {sentence}");
        assert!(job["remaining_seconds"].is_null(), "{view}");
        if self.kind != "clean" {
            assert_eq!(job["severity"], "aborted", "{view}");
            assert!(job["headline"].as_str().unwrap().starts_with(sentence), "{view}");
            let has_no_tuning = |it: &Value| it["critical"] == true || it["advice"] == "";
            assert!(job["diagnoses"].as_array().unwrap().iter().all(has_no_tuning), "{view}");
        }
    }

    #[track_caller]
    pub fn assert_in_text(&self, view: &str, text: &str) {
        // The figures themselves tell of a clean end.
        if self.kind != "clean" {
            assert!(text.contains(self.words) && !text.contains("is healthy"), "{view}: {text}");
        }
    }

    #[track_caller]
    pub fn assert_in_metrics(&self, view: &str, metrics: &Metrics) {
        assert_eq!(metrics.sum("starpu_job_ending", &[("kind", self.kind)]), Some(1.0), "{view}");
        let culprit = metrics.sum("starpu_job_culprit_rank", &[]);
        assert_eq!(culprit, self.culprit.map(f64::from), "{view}");
    }

    /// `summary`, its gate, `open` and the report, as on the next morning.
    #[track_caller]
    pub fn assert_in_folder(&self, folder: &Path) {
        let json = stdout_of(fxtail().args(["summary", "--json"]).arg(folder));
        let job = &serde_json::from_str::<Value>(&json).unwrap()["jobs"][0];
        self.assert_in_job("summary --json", job);

        let gate = fxtail().args(["summary", "--fail-on", "aborted"]).arg(folder).output().unwrap();
        self.assert_in_text("summary", &String::from_utf8_lossy(&gate.stdout));
        assert_eq!(gate.status.code(), Some(if self.kind == "clean" { 0 } else { 3 }));

        let open = Daemon::start(Daemon::command("open").arg(folder));
        self.assert_in_job("open", &open.get("/api/v1/jobs").json()["jobs"][0]);

        let report = tempfile::tempdir().unwrap();
        let path = report.path().join("report.html");
        stdout_of(fxtail().arg("report").arg(folder).arg("--output").arg(&path));
        let html = fs::read_to_string(path).unwrap();
        assert!(html.contains(&format!(r#""ending":{{"kind":"{}""#, self.kind)), "the report");
    }
}

/// The job as a page that stays open to the end shows it.
pub fn last_job_on(mut page: Socket) -> Value {
    let messages = std::iter::from_fn(|| page.receive());
    let jobs = messages.map(|mut message| message["jobs"].take()).filter(|it| it[0].is_object());
    jobs.last().expect("the page showed no job")[0].take()
}
