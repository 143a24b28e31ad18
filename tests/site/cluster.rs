//! Three nodes with a real systemd: `monitor`, and two that Slurm runs jobs on.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use support::{FXTAIL, clean_command, source, starpu, stdout_of, wait_until};

const SCRIPT: &str = "tests/site/nodes.sh";
pub const NODES: [&str; 2] = ["node1", "node2"];
pub const ALL: [&str; 3] = ["monitor", "node1", "node2"];

const SLURM_CONF: &str = "\
ClusterName=site
SlurmctldHost=monitor
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
MpiDefault=pmix
ReturnToService=2
NodeName=node[1-2] CPUs=32
PartitionName=main Nodes=node[1-2] Default=YES State=UP
";

const JOB_ENVIRONMENT: &str = "export LD_LIBRARY_PATH=/home/apps/lib STARPU_NCPU=1 STARPU_SILENT=1 \
    STARPU_WORKERS_NOBIND=1 STARPU_WORKERS_GETBIND=0 STARPU_MPI_NOBIND=1 OMPI_MCA_pml=ob1 \
    OMPI_MCA_btl=self,tcp OMPI_MCA_mpi_yield_when_idle=1 XDG_RUNTIME_DIR=/run/user/$(id -u)";

pub struct Cluster(TempDir);

impl Cluster {
    /// What a site has before fxtail: the users ada and bob, Slurm, Prometheus, and ssh for root.
    /// The package lies in /home/apps, with the jobs.
    pub fn boot() -> Cluster {
        stdout_of(Command::new(source(SCRIPT)).arg("tree"));
        let cluster = Cluster(TempDir::new().unwrap());
        let apps = cluster.home().join("apps");
        stdout_of(Command::new(source("scripts/build-deb")).arg(*FXTAIL).arg(&apps));
        let programs = ["mpi-hang", "steered-job"].map(starpu::program);
        stdout_of(
            clean_command("cp")
                .arg("-r")
                .args(programs)
                .arg(starpu::prefix().join("lib"))
                .arg(&apps),
        );
        fs::write(apps.join("slurm.conf"), SLURM_CONF).unwrap();
        stdout_of(Command::new(source(SCRIPT)).arg("up").arg(cluster.0.path()).args(ALL));

        cluster.root("monitor", "ssh-keygen -q -N '' -t ed25519 -f /home/apps/key");
        for node in ALL {
            cluster.root(
                node,
                "useradd -m -u 1001 -s /bin/bash ada; useradd -m -u 1002 -s /bin/bash bob
                cp /home/apps/slurm.conf /etc/slurm
                printf 'CgroupPlugin=cgroup/v1\\nCgroupAutomount=no\\n' >/etc/slurm/cgroup.conf
                install -D -m 600 /home/apps/key /root/.ssh/id_ed25519
                cp /home/apps/key.pub /root/.ssh/authorized_keys
                echo 'StrictHostKeyChecking accept-new' >/root/.ssh/config",
            );
        }
        cluster
            .root("monitor", "chmod 700 /home/ada /home/bob; systemctl start slurmctld prometheus");
        for node in NODES {
            cluster.root(node, "systemctl start slurmd");
        }
        wait_until("Slurm", || {
            cluster.root("monitor", "sinfo --noheader --states=idle --format=%D") == "2\n"
        });
        cluster
    }

    pub fn home(&self) -> PathBuf {
        self.0.path().join("home")
    }

    /// A shell of this user's on a node. Root's starts beside the package, and a user's at home.
    pub fn shell(&self, node: &str, user: &str, script: &str) -> Command {
        let folder = if user == "root" { "/home/apps" } else { "~" };
        let mut command = clean_command(source(SCRIPT));
        command
            .arg("on")
            .arg(self.0.path())
            .args([node, "runuser", "-u", user, "--", "bash", "-ec"]);
        command.arg(format!("cd {folder}; {JOB_ENVIRONMENT}; {script}"));
        command
    }

    #[track_caller]
    pub fn run(&self, node: &str, user: &str, script: &str) -> String {
        stdout_of(&mut self.shell(node, user, script))
    }

    #[track_caller]
    pub fn root(&self, node: &str, script: &str) -> String {
        self.run(node, "root", script)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for node in NODES.into_iter().filter(|_| std::thread::panicking()) {
            let mut logs = self.shell(
                node,
                "root",
                "journalctl --no-pager -u fxtail; tail -n 30 /home/*/*.out",
            );
            let _ = logs
                .output()
                .map(|logs| eprintln!("--- {node}\n{}", String::from_utf8_lossy(&logs.stdout)));
        }
        let _ = Command::new(source(SCRIPT)).arg("down").arg(self.0.path()).status();
    }
}
