//! A private Slurm cluster of two nodes, and what its jobs leave.

use std::fs::{self, File};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sched::{CloneFlags, setns};
use nix::sys::signal::Signal;
use serde_json::Value;
use tempfile::TempDir;
use tokio_tungstenite::tungstenite;

use support::{DEADLINE, FXTAIL, Process, Socket, source, starpu, stdout_of};

const SCRIPT: &str = "tests/slurm/cluster.sh";

pub struct Cluster {
    namespaces: Process,
    folder: TempDir,
}

impl Cluster {
    /// Moves the calling thread into the cluster's network, so that it can reach the jobs' pages.
    pub fn start() -> Cluster {
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join("work")).unwrap();
        let mut command = support::clean_command("unshare");
        command.args(["--net", "--pid", "--mount-proc", "--kill-child"]);
        let namespaces = Process::spawn(command.arg(source(SCRIPT)).arg(folder.path()));
        support::wait_until("Slurm to start", || {
            assert!(namespaces.is_running(), "{}", namespaces.logs());
            folder.path().join("ready").exists()
        });
        let network = File::open(format!("/proc/{}/ns/net", namespaces.pid())).unwrap();
        setns(network, CloneFlags::CLONE_NEWNET).unwrap();
        Cluster { namespaces, folder }
    }

    /// The folder that all nodes share, in which commands start.
    pub fn work(&self) -> PathBuf {
        self.folder.path().join("work")
    }

    /// A program on the login node, with `fxtail` on its PATH and MPI over TCP.
    pub fn command(&self, program: &str) -> Command {
        let namespaces = format!("/proc/{}/ns", self.namespaces.pid());
        let mut command = support::clean_command("nsenter");
        command.arg(format!("--pid={namespaces}/pid_for_children"));
        command.arg(format!("--mount={namespaces}/mnt"));
        command.arg(source(SCRIPT)).arg(self.folder.path()).arg("login");
        command.args(["env", "--chdir"]).arg(self.work()).arg(program);
        let binaries = Path::new(*FXTAIL).parent().unwrap().display();
        starpu::environment(&mut command)
            .env("PATH", format!("{binaries}:{}", std::env::var("PATH").unwrap()))
            .env("TMPDIR", self.folder.path().join("local"))
            .env("STARPU_SILENT", "1")
            .env("OMPI_MCA_btl", "self,tcp")
            .env("OMPI_MCA_btl_tcp_if_include", "lo");
        command
    }

    /// Submits systemd/example.sbatch with two ranks of mpi-hang on each node.
    pub fn submit(&self, arguments: &[&str]) -> BatchJob<'_> {
        self.submit_with(&[], arguments)
    }

    /// The same, with options for `fxtail run`.
    pub fn submit_with(&self, options: &[&str], arguments: &[&str]) -> BatchJob<'_> {
        let mut command = self.command("sbatch");
        command.args(["--parsable", "--ntasks-per-node=2"]).arg(source("systemd/example.sbatch"));
        let id = stdout_of(command.args(options).arg(starpu::program("mpi-hang")).args(arguments));
        BatchJob { cluster: self, id: id.trim().to_owned() }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // unshare ignores SIGTERM, and the namespaces end with it.
        self.namespaces.stop(Signal::SIGKILL);
    }
}

pub struct BatchJob<'a> {
    pub cluster: &'a Cluster,
    pub id: String,
}

impl BatchJob<'_> {
    /// What the job has printed so far.
    pub fn output(&self) -> String {
        let path = self.cluster.work().join(format!("slurm-{}.out", self.id));
        fs::read_to_string(path).unwrap_or_default()
    }

    pub fn folder(&self) -> PathBuf {
        self.cluster.work().join(format!("fxtail-{}", self.id))
    }

    pub fn url(&self) -> String {
        support::wait_for("the job's URL", || {
            let output = self.output();
            Some(output.split_once("watch the job at ")?.1.split_once('\n')?.0.to_owned())
        })
    }

    /// The job's entry, once it is as wanted.
    #[track_caller]
    pub fn wait_for(&self, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        let message = self.websocket().wait_for(what, |message| wanted(&message["jobs"][0]));
        message["jobs"][0].clone()
    }

    pub fn wait_for_work_on_every_rank(&self) {
        self.wait_for("tasks on every rank", |job| {
            let ranks = job["rank_figures"].as_array().into_iter().flatten();
            ranks.filter(|rank| rank["tasks_executed"].as_u64() > Some(2)).count() == 4
        });
    }

    pub fn websocket(&self) -> Socket {
        let address = self.url().replace("http://", "");
        let stream = TcpStream::connect(&address).unwrap();
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        Socket(tungstenite::client(format!("ws://{address}/ws"), stream).unwrap().0)
    }

    /// Waits until Slurm is done with the job, and gives its output.
    pub fn end(&self) -> String {
        support::wait_until("the job's end", || {
            std::thread::sleep(std::time::Duration::from_millis(300));
            stdout_of(self.cluster.command("squeue").arg("--noheader")).is_empty()
        });
        self.output()
    }
}

impl Drop for BatchJob<'_> {
    /// The cluster's files go with it, so a failed test shows them now.
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- output of job {}\n{}", self.id, self.output());
            let mut listing = self.cluster.command("bash");
            if let Ok(listed) = listing.args(["-c", "squeue; ps -eo pid,ppid,stat,args"]).output() {
                eprintln!("{}", String::from_utf8_lossy(&listed.stdout));
            }
        }
    }
}

/// Checks that the output has one verdict of about ten lines beside any stacks, and that it is saved. Gives the saved
/// figures.
#[track_caller]
pub fn the_one_verdict(output: &str, folder: &Path, id: &str) -> Value {
    let title = format!("fxtail: job {id}: mpi-hang, 4 ranks on 2 nodes\n");
    assert_eq!(output.matches(&title).count(), 1, "{output}");
    let saved = fs::read_to_string(folder.join(format!("job-{id}.txt"))).unwrap();
    assert!(saved.starts_with(&title["fxtail: ".len()..]), "{saved}");
    let stack_lines = saved.lines().filter(|line| line.starts_with("  ")).count();
    assert!((6..=12).contains(&(saved.lines().count() - stack_lines)), "{saved}");
    let figures = fs::read(folder.join(format!("job-{id}.json"))).unwrap();
    let figures: Value = serde_json::from_slice(&figures).unwrap();
    assert_eq!(figures["traces"].as_array().unwrap().len(), 4, "{output}");
    assert_eq!(figures["jobs"][0]["id"], id);
    figures["jobs"][0].clone()
}
