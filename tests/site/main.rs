//! The Debian package on nodes with a real systemd, deployed as docs/ says. See scripts/check-site.

mod cluster;

use cluster::{ALL, Cluster, NODES};
use serde_json::Value;
use support::{commands_in, wait_for, wait_until};

/// Runs each command of the operator's recipe where its comment says.
fn deploy(cluster: &Cluster) {
    let commands = &commands_in("dashboards.md", "The operator's recipe")[0];
    assert!(commands.len() <= 5);
    for command in commands {
        let nodes = match command.rsplit_once("# on ").unwrap().1 {
            "monitor and each node" => &ALL[..],
            "monitor" => &["monitor"],
            "each node" => &NODES,
            other => panic!("{other}"),
        };
        for node in nodes {
            cluster.root(node, command);
        }
    }
}

/// Waits until Prometheus gives samples, and returns the sorted values of one of their labels.
#[track_caller]
fn labels(cluster: &Cluster, query: &str, label: &str) -> Vec<String> {
    wait_for(query, || {
        let curl =
            format!("curl --silent localhost:9090/api/v1/query --data-urlencode 'query={query}'");
        let answer: Value = serde_json::from_str(&cluster.root("monitor", &curl)).ok()?;
        let samples = answer["data"]["result"].as_array().filter(|found| !found.is_empty())?;
        let mut values: Vec<String> =
            samples.iter().map(|it| it["metric"][label].as_str().unwrap().into()).collect();
        values.sort();
        Some(values)
    })
}

/// Whose jobs a user sees on a node's page.
fn seen_by(cluster: &Cluster, node: &str, user: &str) -> Vec<String> {
    let answer = cluster.run(node, user, "curl --silent localhost:19430/api/v1/jobs");
    let answer: Value = serde_json::from_str(&answer).unwrap();
    let mut users: Vec<String> = answer["jobs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|job| job["user"].as_str().unwrap().into())
        .collect();
    users.sort();
    users
}

#[test]
#[ignore = "needs root, debootstrap and StarPU"]
fn as_root_a_site_follows_the_operators_recipe() {
    let cluster = Cluster::boot();
    deploy(&cluster);
    assert_eq!(
        labels(
            &cluster,
            r#"up{job="fxtail"} == 1 and on () sum(up{job="fxtail"}) == 2"#,
            "instance"
        ),
        NODES
    );
    two_users_jobs_are_private_and_raise_their_alerts(&cluster);
    doctor_judges_the_service_as_its_unit_sees_it(&cluster);
    both_units_start_in_spite_of_what_is_missing_or_taken(&cluster);
}

fn two_users_jobs_are_private_and_raise_their_alerts(cluster: &Cluster) {
    // The alerts need not wait their quarter of an hour.
    cluster.root("monitor", "sed -i 's/for: .*/for: 1s/' /etc/prometheus/fxtail/alerts.yml; systemctl reload prometheus");
    // Ada's slow rank is alone on its node, and her traces are where no service can see them.
    cluster.run(
        "monitor",
        "ada",
        "mkdir tmp; TMPDIR=~/tmp srun --time=60 --distribution=arbitrary --nodelist=node1,node1,node2,node1 \
         --ntasks=4 fxtail run /home/apps/mpi-hang slowrank 3000 &>job.out &",
    );
    wait_until("Ada's job", || seen_by(cluster, "node1", "ada") == ["ada"]);
    // Bob's shares her node, would take more than an hour, and claims to be Ada's.
    cluster.run(
        "monitor",
        "bob",
        "grep -v exclusive /usr/share/fxtail/example.sbatch >shared.sbatch
         USER=ada sbatch --nodes=1 --nodelist=node1 --time=10 shared.sbatch \
         --iterations 100000 env SLURM_JOB_USER=ada /home/apps/steered-job init iterate=100000",
    );
    wait_until("both jobs", || seen_by(cluster, "node1", "root") == ["ada", "bob"]);
    assert_eq!(seen_by(cluster, "node1", "prometheus"), ["ada", "bob"]);
    for (user, other) in [("ada", "bob"), ("bob", "ada")] {
        assert_eq!(seen_by(cluster, "node1", user), [user]);
        let pages = format!("cat $(find /home/{other} -name 'url-node1-*') | sed 's|$|/metrics|'");
        let curl = format!(
            "curl --silent localhost:19430/metrics {}",
            cluster.root("node1", &pages).replace('\n', " ")
        );
        let metrics = cluster.run("node1", user, &curl);
        assert!(
            !metrics.contains(&format!("user=\"{other}\""))
                && metrics.matches("\nfxtail_hidden_jobs 1\n").count() > 1,
            "{metrics}"
        );
    }
    assert!(
        cluster
            .run("node2", "bob", "curl --silent --include node1:19431/metrics")
            .starts_with("HTTP/1.1 401")
    );

    for (alert, user) in [("StarpuSlowRank", "ada"), ("StarpuJobWillMissTimeLimit", "bob")] {
        let firing = format!(r#"ALERTS{{alertname="{alert}", alertstate="firing"}}"#);
        assert_eq!(labels(cluster, &firing, "user"), [user]);
    }
    assert_eq!(labels(cluster, "starpu_job:starpu_run_info:count == 4", "user"), ["ada"]);
    assert_eq!(labels(cluster, "starpu_job_culprit_rank == 2", "instance"), ["node1"]);

    cluster.root("monitor", "scancel --partition=main");
    let cancelled = r#"max by (user) (starpu_job_ending{kind="cancelled"} == 1)"#;
    assert_eq!(
        labels(cluster, &format!("{cancelled} and on () count({cancelled}) == 2"), "user"),
        ["ada", "bob"]
    );
    let log = cluster.root("node1", "journalctl --no-pager -u fxtail");
    assert!(
        log.contains("(user ada, job 1.0)") && log.contains("cancelled (user bob, job 2.0)"),
        "{log}"
    );
    assert_eq!(
        cluster.root(
            "node1",
            "find /var/lib/fxtail /var/spool/fxtail -name 'paje*' -o -name 'prof_*'"
        ),
        ""
    );
}

fn doctor_judges_the_service_as_its_unit_sees_it(cluster: &Cluster) {
    cluster.run("node1", "ada", "fxtail doctor");
    let doctor = "fxtail doctor --config /etc/fxtail/config.toml";
    assert!(
        cluster.root("node1", doctor).contains("the system service: can write to /var/lib/fxtail")
    );

    cluster.run("node1", "ada", "mkdir traces");
    cluster.root("node1", r#"sed -i 's|^paths = \[|&"/home/ada/traces", |' /etc/fxtail/config.toml; systemctl restart fxtail"#);
    let report = cluster.root("node1", &format!("! {doctor}"));
    assert!(report.contains("add BindReadOnlyPaths=/home/ada/traces "), "{report}");
    cluster.root(
        "node1",
        "printf '[Service]\\nBindReadOnlyPaths=/home/ada/traces\\n' |
         install -D -m 644 /dev/stdin /etc/systemd/system/fxtail.service.d/override.conf
         systemctl daemon-reload; systemctl restart fxtail",
    );
    cluster.root("node1", doctor);
    cluster.run("node1", "ada", "STARPU_FXT_TRACE=1 STARPU_FXT_PREFIX=~/traces/one /home/apps/steered-job init work=77 shutdown");
    wait_until("the job under /home", || {
        cluster
            .run("node1", "ada", "curl --silent localhost:19430/metrics")
            .contains("task=\"work\"} 77\n")
    });
}

fn both_units_start_in_spite_of_what_is_missing_or_taken(cluster: &Cluster) {
    cluster.root(
        "node2",
        r#"rmdir /var/spool/fxtail; sed -i 's/^privileged_users = \[/&"unknown", /' /etc/fxtail/config.toml
        systemctl restart fxtail; loginctl enable-linger bob; systemctl start user@1002"#,
    );
    let report = cluster.run("node2", "bob", "systemctl --user start fxtail; fxtail doctor");
    let line = report.lines().find(|line| line.contains("your user service (")).unwrap();
    let url = line.split_once("serves on ").unwrap().1.split(',').next().unwrap();
    cluster.run(
        "node2",
        "bob",
        "fxtail run --trace-dir ~/elsewhere /home/apps/steered-job init work=55 shutdown",
    );
    let shows_the_job = |user| {
        cluster.run("node2", user, &format!("curl --silent {url}/metrics")).contains("} 55\n")
    };
    wait_until("the job in the user's service", || shows_the_job("bob"));
    assert!(!shows_the_job("ada"));
}
