//! What is installed: the packages' files, the crate, the man pages and the completions.

use std::process::Command;

use tempfile::TempDir;

use support::{Daemon, FXTAIL, clean_command, fxtail, source, stdout_of, wait_until};

/// scripts/check-release installs the packages themselves, which take too long to build here.
#[test]
#[ignore = "needs binutils, man and systemd"]
fn what_the_packages_hold_is_complete_and_its_demo_works() {
    let folder = TempDir::new().unwrap();
    let root = folder.path().join("root");
    stdout_of(clean_command(source("scripts/stage")).arg(*FXTAIL).arg(root.join("usr")));

    for file in [
        "usr/lib/systemd/system/fxtail.service",
        "usr/lib/systemd/user/fxtail.service",
        "usr/share/bash-completion/completions/fxtail",
        "usr/share/doc/fxtail/copyright",
        "usr/share/fxtail/config.example.toml",
        "usr/share/fxtail/dashboards/grafana",
        "usr/share/fxtail/dashboards/prometheus",
        "usr/share/fxtail/maps/eztrace.toml",
    ] {
        assert!(root.join(file).exists(), "{file}");
    }
    let page = root.join("usr/share/man/man1/fxtail-watch.1.gz");
    assert!(stdout_of(clean_command("man").arg("-l").arg(page)).contains("--listen"));
    // Making the user takes root, so this only has systemd read the entry.
    let mut sysusers = clean_command("systemd-sysusers");
    stdout_of(sysusers.arg("--dry-run").arg("--root").arg(&root));

    let mut demo = clean_command(root.join("usr/bin/fxtail"));
    demo.current_dir(&folder).args(["demo", "--listen", "127.0.0.1:0", "--output", "output"]);
    let daemon = Daemon::start(demo.arg("--config").arg(root.join("usr/etc/fxtail/config.toml")));
    wait_until("a task", || daemon.metrics().sum("starpu_tasks_executed_total", &[]) > Some(0.0));
    assert!(daemon.get("/").body.contains("<html"));
}

#[test]
fn the_crate_holds_every_file_that_the_program_embeds() {
    let mut package = Command::new(env!("CARGO"));
    package.current_dir(source("")).args(["package", "--list", "--offline", "--allow-dirty"]);
    let listed = stdout_of(&mut package);
    let packaged: Vec<_> = listed.lines().flat_map(|file| source(file).canonicalize()).collect();

    let mut embedded = 0;
    for file in packaged.iter().filter(|file| file.extension() == Some("rs".as_ref())) {
        let text = std::fs::read_to_string(file).unwrap();
        let shipped = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for call in
            ["include_bytes!(", "include_str!("].iter().flat_map(|m| shipped.split(m).skip(1))
        {
            let Some(literal) = call.trim_start().strip_prefix('"') else { continue };
            let input = file.with_file_name(literal.split('"').next().unwrap());
            let input = input.canonicalize().unwrap();
            assert!(packaged.contains(&input) || file.ends_with("tests.rs"), "{input:?}");
            embedded += 1;
        }
    }
    assert!(embedded > 0);
}

#[test]
fn every_command_has_a_man_page_and_completions() {
    let folder = TempDir::new().unwrap();
    stdout_of(fxtail().arg("generate").arg(folder.path()));
    let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
    for command in "watch run demo replay summary open report compare convert top doctor".split(' ')
    {
        assert!(read(&format!("man/man1/fxtail-{command}.1")).contains(".SH OPTIONS"));
        for file in [
            "man/man1/fxtail.1",
            "bash-completion/completions/fxtail",
            "zsh/vendor-completions/_fxtail",
            "fish/vendor_completions.d/fxtail.fish",
        ] {
            assert!(read(file).contains(command), "{command} in {file}");
        }
    }
    let complete = "source bash-completion/completions/fxtail; COMP_WORDS=(fxtail watch --lis); \
                    COMP_CWORD=2; _fxtail fxtail --lis watch; echo $COMPREPLY";
    let offered = stdout_of(clean_command("bash").current_dir(&folder).args(["-c", complete]));
    assert_eq!(offered, "--listen\n");
}
