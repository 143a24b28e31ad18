//! What a job's environment says about it.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::os::process::{Invocation, Process};
use crate::os::users;
use crate::pipeline::job_identity::{self, Launch};

/// Slurm, PBS, OAR and LSF, in that order.
const USERS: [&str; 6] =
    ["SLURM_JOB_USER", "PBS_O_LOGNAME", "OAR_USER", "LSFUSER", "USER", "LOGNAME"];
const RANKS: [&str; 6] =
    ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PMI_ID", "PALS_RANKID", "FLUX_TASK_RANK"];
const MAX_LABEL_CHARACTERS: usize = 63;

#[derive(Default)]
pub struct Environment(HashMap<OsString, OsString>);

impl Environment {
    pub fn own() -> Self {
        let has_terminal = Process::find(std::process::id()).is_some_and(|own| own.has_terminal);
        Environment(std::env::vars_os().collect()).without_stale_terminal(has_terminal)
    }

    /// As it was when the program started.
    pub fn of(process: &Process) -> Option<Self> {
        let environment = Self::parse(&std::fs::read(process.file("environ")).ok()?);
        Some(environment.without_stale_terminal(process.has_terminal))
    }

    /// The shell of `salloc` passes the sign of its own terminal on to the ranks that it starts.
    fn without_stale_terminal(mut self, has_terminal: bool) -> Self {
        if !has_terminal && self.text("SLURM_STEP_NUM_TASKS").is_some_and(|tasks| tasks != "1") {
            self.0.remove(OsStr::new("SLURM_PTY_PORT"));
        }
        self
    }

    fn parse(bytes: &[u8]) -> Self {
        let pairs = bytes.split(|&byte| byte == 0).filter_map(|entry| {
            let (name, value) = entry.split_at(memchr::memchr(b'=', entry)?);
            Some((OsStr::from_bytes(name).into(), OsStr::from_bytes(&value[1..]).into()))
        });
        Environment(pairs.collect())
    }

    fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// An empty variable counts as unset.
    pub fn text(&self, name: &str) -> Option<String> {
        let value = self.get(name).filter(|value| !value.is_empty())?;
        Some(lossy(value))
    }

    fn first_of(&self, names: &[&str]) -> Option<String> {
        let value = names.iter().find_map(|name| self.text(name))?;
        Some(value.chars().take(MAX_LABEL_CHARACTERS).collect())
    }

    pub fn hpc_job(&self) -> Option<String> {
        job_identity::batch_job(&|name| self.first_of(&[name]))
    }

    pub(super) fn launch(&self) -> Option<Launch> {
        Launch::from_environment(&|name| self.text(name))
    }

    pub(super) fn invocation(&self, process: &Process) -> Invocation {
        Invocation::new(process.whole_name(), process.command(), self.texts())
    }

    /// That of a command which is started with this environment.
    pub fn invocation_of(&self, words: &[OsString]) -> Invocation {
        let program =
            words.first().and_then(|word| Path::new(word).file_name()).unwrap_or_default();
        Invocation::new(lossy(program), words.iter().map(|word| lossy(word)), self.texts())
    }

    fn texts(&self) -> impl Iterator<Item = (String, String)> {
        self.0.iter().map(|(name, value)| (lossy(name), lossy(value)))
    }

    pub fn user(&self, uid: u32) -> Option<String> {
        self.first_of(&USERS).or_else(|| users::name_of(uid))
    }

    pub fn turns_tracing_on(&self) -> bool {
        self.get("STARPU_FXT_TRACE").is_some_and(|value| value != "0")
    }

    /// Whether StarPU converts its trace at its shutdown.
    pub fn generates_paje(&self) -> bool {
        self.text("STARPU_GENERATE_TRACE").is_some_and(|value| value.trim() == "1")
    }

    pub fn trace_folder(&self) -> &OsStr {
        self.get("STARPU_FXT_PREFIX").unwrap_or("/tmp".as_ref())
    }

    /// Where StarPU will write, unless the program changes its environment or its rank.
    pub fn likely_trace(&self) -> PathBuf {
        let mut path = self.trace_folder().to_owned();
        match self.get("STARPU_FXT_SUFFIX") {
            Some(suffix) => path.extend(["/".as_ref(), suffix]),
            None => path.extend(["/prof_file_".as_ref(), self.get("USER").unwrap_or_default()]),
        }
        path.push(format!("_{}", self.first_of(&RANKS).as_deref().unwrap_or("0")));
        path.into()
    }
}

fn lossy(text: &OsStr) -> String {
    text.to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_trace_is_named_as_starpu_names_it() {
        let trace = |variables: &str| Environment::parse(variables.as_bytes()).likely_trace();
        assert_eq!(trace("USER=ada").as_os_str(), "/tmp/prof_file_ada_0");
        assert_eq!(
            trace("STARPU_FXT_PREFIX=a\0STARPU_FXT_SUFFIX=b\0PMI_RANK=3").as_os_str(),
            "a/b_3"
        );
    }

    #[test]
    fn each_batch_system_gives_its_job_and_user() {
        for variables in [
            "USER=other\0SLURM_JOB_ID=7\0SLURM_JOB_USER=ada",
            "SLURM_JOB_ID=\0PBS_JOBID=7\0PBS_O_LOGNAME=ada\0",
            "OAR_JOB_ID=7\0OAR_USER=ada\0no value",
            "LSB_JOBID=7\0USER=ada",
        ] {
            let environment = Environment::parse(variables.as_bytes());
            assert_eq!(environment.hpc_job().as_deref(), Some("7"));
            assert_eq!(environment.user(0).as_deref(), Some("ada"));
        }
        assert_eq!(Environment::default().hpc_job(), None);
        assert_eq!(Environment::default().user(0).as_deref(), Some("root"));
    }
}
