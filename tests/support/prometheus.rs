//! A real Prometheus on loopback.

use std::net::SocketAddr;
use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Process, Sample, agent, clean_command, get, wait_for, wait_until};

pub struct Prometheus {
    pub process: Process,
    pub url: String,
    _folder: TempDir,
}

impl Prometheus {
    /// Scrapes the targets, as the job "fxtail", and evaluates the rules every 250 ms.
    /// Prometheus takes some five seconds to begin.
    pub fn start(targets: &[SocketAddr], rule_files: &[PathBuf]) -> Self {
        Self::scraping_every("250ms", targets, rule_files)
    }

    /// Prometheus gives a scrape up when the interval has passed.
    pub fn scraping_every(interval: &str, targets: &[SocketAddr], rule_files: &[PathBuf]) -> Self {
        let config = json!({
            "global": {"scrape_interval": interval, "evaluation_interval": "250ms"},
            "rule_files": rule_files,
            "scrape_configs": [{"job_name": "fxtail", "static_configs": [{"targets": targets}]}],
        });
        Self::with_config(&config.to_string())
    }

    pub fn with_config(yaml: &str) -> Self {
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("prometheus.yml"), yaml).unwrap();
        let mut command = clean_command("prometheus");
        command.current_dir(&folder).arg("--web.listen-address=127.0.0.1:0");
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        command.arg("--web.enable-remote-write-receiver");
        let process = Process::spawn(&mut command);
        let url = wait_for("Prometheus to listen", || {
            assert!(process.is_running(), "Prometheus ended");
            let logs = process.logs();
            let (line, _) = logs.split_once("\"Listening on\"")?.1.split_once('\n')?;
            let address = line.split(' ').find_map(|field| field.strip_prefix("address="))?;
            Some(format!("http://{address}"))
        });
        wait_until("Prometheus to be ready", || get(&format!("{url}/-/ready")).status == 200);
        Self { process, url, _folder: folder }
    }

    #[track_caller]
    pub fn query(&self, expression: &str) -> Vec<Sample> {
        query(&self.url, expression)
    }

    #[track_caller]
    pub fn wait_for(&self, expression: &str) -> Vec<Sample> {
        wait_for_query(&self.url, expression)
    }
}

/// The instant vector that an expression gives now, at any server with Prometheus's API.
#[track_caller]
pub fn query(url: &str, expression: &str) -> Vec<Sample> {
    let request = agent().get(format!("{url}/api/v1/query")).query("query", expression);
    let body = request.call().unwrap().body_mut().read_to_string().unwrap();
    let answer: Value = serde_json::from_str(&body).unwrap();
    assert_eq!(answer["data"]["resultType"], "vector", "{expression}: {answer}");
    answer["data"]["result"].as_array().unwrap().iter().map(sample).collect()
}

/// Waits until an expression gives samples.
#[track_caller]
pub fn wait_for_query(url: &str, expression: &str) -> Vec<Sample> {
    wait_for(expression, || Some(query(url, expression)).filter(|found| !found.is_empty()))
}

fn sample(series: &Value) -> Sample {
    let labels = serde_json::from_value(series["metric"].clone()).unwrap();
    let value = series["value"][1].as_str().unwrap().parse().unwrap();
    let mut sample = Sample { name: String::new(), labels, value };
    sample.name = sample.labels.remove("__name__").unwrap_or_default();
    sample
}
