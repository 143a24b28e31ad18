//! The manual: the guide's commands run, and every link leads somewhere.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::path::Path;

use support::{FXTAIL, Process, clean_command, commands_in, source, starpu, wait_for_query};

/// Each section of the guide, and for each of its shell blocks the status and words of its output.
const BLOCKS: [(&str, &[(i32, &str)]); 5] = [
    ("Before you start", &[(0, "was built with FxT")]),
    ("The first run", &[(0, "fxtail: 4 tasks in"), (0, "critical path"), (0, "")]),
    ("A hang", &[(143, "from print_pivot (solver.c:")]),
    ("Sweep the tile size", &[(0, "Best: -b "), (0, "halving it saves"), (0, "it would take")]),
    ("Take the figures further", &[(0, "rank,job,name,worker")]),
];

#[test]
#[ignore = "needs StarPU and Prometheus"]
fn the_commands_of_the_guide_run_in_their_order() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["examples", "dashboards"] {
        symlink(source(name), folder.path().join(name)).unwrap();
    }
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let shell = |lines: &[String]| {
        let binaries = Path::new(*FXTAIL).parent().unwrap().display();
        let script = lines.join("\n").replace("127.0.0.1:9090", &port.to_string());
        let mut command = clean_command("bash");
        starpu::environment(&mut command)
            .current_dir(&folder)
            .args(["-ec", &format!("PATH={binaries}:$PATH\n{script}\nexit")])
            .env("TMPDIR", folder.path())
            .env("PKG_CONFIG_PATH", starpu::prefix().join("lib/pkgconfig"))
            .env("LD_LIBRARY_PATH", starpu::prefix().join("lib"));
        command
    };
    let check = |lines: &[String], status: i32, words: &str| {
        let output = shell(lines).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.code() == Some(status) && text.contains(words), "{lines:?}: {text}");
    };
    let mut checked = 0;
    for (section, expected) in BLOCKS {
        let blocks = commands_in("guide.md", section);
        assert_eq!(blocks.len(), expected.len(), "{section}");
        blocks
            .iter()
            .zip(expected)
            .for_each(|(lines, (status, words))| check(lines, *status, words));
        checked += blocks.len();
    }

    let [receiver, job, query] = &commands_in("guide.md", "Into Grafana")[..] else { panic!() };
    let receiver = format!("exec {}", receiver.join("\n").strip_suffix('&').unwrap());
    let _receiver = Process::spawn(&mut shell(&[receiver]));
    support::wait_until("Prometheus", || {
        support::agent()
            .get(format!("http://{port}/-/ready"))
            .call()
            .is_ok_and(|it| it.status() == 200)
    });
    check(job, 0, "fxtail: 2600 tasks in");
    wait_for_query(&format!("http://{port}"), "starpu_job_ending{kind='clean'} == 1");
    check(query, 0, "\"2600\"");
    let guide = fs::read_to_string(source("docs/guide.md")).unwrap();
    assert_eq!(guide.matches("```sh\n").count(), checked + 3);
}

/// As GitHub makes it of a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    kept.collect::<String>().trim().to_lowercase().replace(' ', "-")
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let folders = ["", "docs", "docs/developers"].map(|name| source(name).read_dir().unwrap());
    let pages = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
    let (mut links, mut broken) = (0, Vec::new());
    for page in pages.filter(|path| path.extension() == Some("md".as_ref())) {
        let text = fs::read_to_string(&page).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for target in targets.filter(|target| !target.starts_with("http")) {
            let (file, wanted) = target.split_once('#').unwrap_or((target, ""));
            let path = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = |text: String| {
                text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted)
            };
            if !path.exists()
                || !(wanted.is_empty() || fs::read_to_string(&path).is_ok_and(has_heading))
            {
                broken.push(format!("{}: {target}", page.display()));
            }
            links += 1;
        }
    }
    assert!(links > 100 && broken.is_empty(), "{broken:#?}");
}
