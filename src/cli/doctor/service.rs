//! A running service, as it sees things from inside its unit.
//!
//! The system unit lives in a root of its own and has a capability, so this shell's view of a folder
//! says nothing of it. The service therefore makes the checks itself, and `doctor` asks for them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Checked, folders};
use crate::daemon::Config;
use crate::os::safe_path::identity_of;
use crate::server::{self, Examiner, Unit};

const SYSTEM_CONFIG: &str = "/etc/fxtail/config.toml";
const SUBJECT: &str = "service";

#[derive(Serialize, Deserialize)]
struct SelfReport {
    version: String,
    url: String,
    config_file: Option<PathBuf>,
    watched: Vec<Watched>,
    output: Option<Checked>,
}

#[derive(Serialize, Deserialize)]
struct Watched {
    path: PathBuf,
    /// The device and the inode, if there is anything at the path.
    identity: Option<(u64, u64)>,
    is_empty: bool,
    finding: Checked,
}

/// What the services that run have said.
#[derive(Default)]
pub struct Services {
    pub findings: Vec<Checked>,
    /// One of them runs with the configuration that is being checked.
    pub has_same_config: bool,
}

/// The service's side.
pub fn examiner(config: Config, config_file: Option<PathBuf>, url: String) -> Examiner {
    Arc::new(move || {
        let look_at = |path: &PathBuf| Watched {
            path: path.clone(),
            identity: identity_of(path),
            is_empty: path.read_dir().is_ok_and(|mut entries| entries.next().is_none()),
            finding: folders::check_watched(path),
        };
        let report = SelfReport {
            version: env!("CARGO_PKG_VERSION").into(),
            url: url.clone(),
            config_file: config_file.as_ref().and_then(|file| file.canonicalize().ok()),
            watched: config.watch.paths.iter().map(look_at).collect(),
            output: folders::check_output(&config),
        };
        serde_json::to_value(report).unwrap_or_default()
    })
}

pub fn check(config_file: Option<&Path>) -> Services {
    let config_file = config_file.and_then(|file| file.canonicalize().ok());
    let mut services = Services::default();
    for unit in Unit::ALL {
        match server::examine_service::<SelfReport>(unit) {
            Some(Ok(report)) => {
                services.has_same_config |= config_file.is_some() && report.config_file == config_file;
                services.findings.extend(judge(unit, report));
            }
            Some(Err(error)) => services.findings.push(Checked::warning(
                SUBJECT,
                format!("{} runs, but gives no answer: {error:#}", unit.title()),
                "see its log; one of its file systems may be stalled",
            )),
            None if unit == Unit::System && config_file.as_deref() == Some(SYSTEM_CONFIG.as_ref()) => {
                services.findings.push(Checked::warning(
                    SUBJECT,
                    "no system service answers, so what follows is this shell's view and not the unit's",
                    "start it with `systemctl start fxtail`, and ask again",
                ))
            }
            None => {}
        }
    }
    services
}

fn judge(unit: Unit, report: SelfReport) -> Vec<Checked> {
    let title = unit.title();
    let page = if report.url.is_empty() {
        "has no page".into()
    } else {
        format!("serves on {}", report.url)
    };
    let fact = format!("{title} (fxtail {}) {page}, and `run` hands it your jobs", report.version);
    let mut findings = vec![Checked::fine(SUBJECT, fact)];
    let as_its_own =
        |finding: Checked| Checked { fact: format!("{title}: {}", finding.fact), ..finding };
    for watched in report.watched {
        // systemd puts an empty folder over one that it hides. A job's own /tmp differs too, but
        // the node's is not empty.
        let ours = identity_of(&watched.path);
        let is_hidden = ours.is_some()
            && ours != watched.identity
            && (watched.identity.is_none() || watched.is_empty);
        let shown = watched.path.display();
        findings.push(match unit {
            Unit::System if is_hidden => Checked::failure(
                "watch",
                format!("{title} cannot see {shown}: its unit hides it"),
                format!("run `systemctl edit fxtail`, add BindReadOnlyPaths={shown} under [Service], and restart it"),
            ),
            _ => as_its_own(watched.finding),
        });
    }
    findings.extend(report.output.map(as_its_own));
    findings
}
