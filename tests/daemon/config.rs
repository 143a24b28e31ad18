//! The configuration file, and the flags over it.

use std::fs;

use support::site::{Following, Site, folder_of};
use support::trace::Trace;
use support::{Daemon, fxtail, source, stdout_of};

#[test]
fn a_wrong_key_or_value_is_named_with_its_line() {
    let site = Site::new();
    let cases: [(&[u8], &str); 14] = [
        (b"[watch]\npath = ['/a']", "unknown field `path`"),
        (b"\n[wach]", "unknown field `wach`"),
        (b"[watch]\nlinger = 'soon'", "expected a duration"),
        (b"[watch]\npoll_interval = '0s'", "10ms to 1h"),
        (b"[watch]\nlayout = '2.0'", "\"1.4\""),
        (b"[watch]\nlayout = 1.4", "in quotes"),
        (b"[output]\nmax_size = 'big'", "expected a size"),
        (b"[output]\ndir = '$HOME/out'", "not expanded"),
        (b"[limits]\ntraces = 0", "nonzero"),
        (b"[limits]\nworkers = 20000", "at most 16384"),
        (b"[limits]\ntask_names = 20000", "at most 10000"),
        (b"[limits]\nmemory = 512", "with a unit"),
        (b"new_key = 1\nversion = 2", "version 1, not 2"),
        (b"\n# caf\xe9", "UTF-8"),
    ];
    for (text, cause) in cases {
        let mut command = site.command("");
        fs::write(site.beside("config.toml"), text).unwrap();
        let output = command.arg(&site.traces).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(
            ["config.toml", "line 2", cause].iter().all(|part| message.contains(part)),
            "{message}"
        );
    }
}

#[test]
fn the_file_sets_what_no_flag_does() {
    let (site, trace) = (Site::new(), Trace::small());
    let config = "\u{feff}watch.paths = ['~/traces']\r\noutput.dir = '~/configured'\r\nserver.listen = '127.0.0.1:0'\r\n";
    let mut overridden = site.command(config);
    let mut plain = fxtail();
    plain.args(["watch", "--config"]).arg(site.beside("config.toml"));
    let daemons = [&mut plain, &mut overridden]
        .map(|command| Daemon::start(command.env("HOME", site.beside(""))));
    trace.write(&site.path);
    for (daemon, output) in daemons.iter().zip(["configured", "output"]) {
        assert!(folder_of(&daemon.ends(&trace, "finished")).starts_with(site.beside(output)));
    }
}

#[test]
fn the_example_works_as_it_is() {
    let site = Site::new();
    site.let_daemon_look(&site.watch(&fs::read_to_string(source("config.example.toml")).unwrap()));
}

#[test]
fn an_output_folder_that_cannot_be_made_is_an_error() {
    let site = Site::new();
    fs::write(&site.output, "a file").unwrap();
    let output = site.command("").arg(&site.traces).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write to the output folder"));
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn summary_takes_its_thresholds_from_the_file() {
    let (site, sick) = (Site::new(), source("tests/diagnoses/recordings/submission.xz"));
    let summary = |config: &str| {
        fs::write(site.beside("config.toml"), config).unwrap();
        let mut command = fxtail();
        command.args(["summary", "--json", "--config"]).arg(site.beside("config.toml")).arg(&sick);
        command
    };
    let diagnosis = |config| {
        let json: serde_json::Value = stdout_of(&mut summary(config)).parse().unwrap();
        json["traces"][0]["diagnoses"][0]["name"].as_str().map(String::from)
    };
    assert_eq!(diagnosis("").as_deref(), Some("submission"));
    assert_eq!(diagnosis("diagnoses.submission = 1.0"), None);
    let refused = summary("diagnoses.submision = 1.0").output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("unknown field `submision`"));
    assert_eq!((refused.status.code(), refused.stdout.len()), (Some(1), 0));
}
