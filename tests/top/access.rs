//! Tokens, TLS and Unix sockets, as the daemon offers them.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rcgen::{BasicConstraints, CertificateParams, IsCa, Issuer, KeyPair};

use crate::{once, watch_command};
use support::{Daemon, Process, Recording};

const TOKEN: &str = "0123456789abcdef0123456789abcdef";

fn write_private(path: &Path, text: &str) {
    std::fs::write(path, text).unwrap();
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o600)).unwrap();
}

#[track_caller]
fn assert_admitted(folder: &Path, arguments: &[&str]) {
    let outcome = once(folder, arguments);
    assert_eq!((outcome.status, &*outcome.stderr), (0, ""));
    assert!(!outcome.stdout.is_empty() && !outcome.stdout.contains(TOKEN));
}

#[track_caller]
fn assert_refused(folder: &Path, arguments: &[&str], cause: &str) {
    let outcome = once(folder, arguments);
    assert!(outcome.status == 1 && outcome.stderr.contains(cause), "{}", outcome.stderr);
}

#[test]
fn a_token_comes_from_a_file_or_a_browsers_link() {
    let recording = Recording::unpack("1.4.7-odd-names");
    let folder = recording.path();
    write_private(&folder.join("token"), &format!("{TOKEN}\n"));
    write_private(&folder.join("wrong"), "something else");
    write_private(&folder.join("empty"), "\n");
    let config = "[server]\ntoken_file = 'token'";
    let daemon = Daemon::start(&mut watch_command(&recording, "127.0.0.1:0", config));
    let url = daemon.url("");
    assert_admitted(folder, &["--token-file", "token", &url]);
    assert_admitted(folder, &["--token-file", "wrong", &format!("{url}/?token={TOKEN}")]);
    assert_refused(folder, &[&url], "see --token-file");
    assert_refused(folder, &["--token-file", "wrong", &url], "missing or wrong");
    assert_refused(folder, &["--token-file", "empty", &url], "empty: it holds no token");
    assert_refused(folder, &["--token-file", "absent", &url], "cannot use absent");
}

#[test]
fn a_unix_socket_serves_like_a_port() {
    let recording = Recording::unpack("1.4.7-odd-names");
    let daemon = Process::spawn(&mut watch_command(&recording, "unix:socket", ""));
    daemon.wait_for_log("serving on");
    assert_admitted(recording.path(), &["unix:socket"]);
}

#[test]
fn a_certificate_is_believed_if_it_or_its_authority_is_listed() {
    let recording = Recording::unpack("1.4.7-odd-names");
    let folder = recording.path();
    let authority = |name: &str| {
        let mut parameters = CertificateParams::default();
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        parameters.distinguished_name.push(rcgen::DnType::CommonName, name);
        let key = KeyPair::generate().unwrap();
        let certificate = parameters.self_signed(&key).unwrap();
        write_private(&folder.join(format!("{name}.pem")), &certificate.pem());
        write_private(&folder.join(format!("{name}.key")), &key.serialize_pem());
        Issuer::new(parameters, key)
    };
    let (site, _) = (authority("site"), authority("own"));
    for (name, host) in [("signed", "127.0.0.1"), ("misnamed", "elsewhere.invalid")] {
        let key = KeyPair::generate().unwrap();
        let signed = CertificateParams::new([host.to_owned()]).unwrap().signed_by(&key, &site);
        write_private(&folder.join(format!("{name}.pem")), &signed.unwrap().pem());
        write_private(&folder.join(format!("{name}.key")), &key.serialize_pem());
    }

    for (served, believed, refused) in
        [("signed", "site", "own"), ("own", "own", "site"), ("misnamed", "misnamed", "site")]
    {
        let config =
            format!("[server]\ntls_certificate = '{served}.pem'\ntls_key = '{served}.key'");
        let daemon = Daemon::start(&mut watch_command(&recording, "127.0.0.1:0", &config));
        let url = format!("https://{}", daemon.address);
        assert_admitted(folder, &["--ca-file", &format!("{believed}.pem"), &url]);
        assert_refused(folder, &["--ca-file", &format!("{refused}.pem"), &url], "TLS failed");
        assert_refused(folder, &[&url], "--ca-file");
        assert_refused(folder, &[&daemon.url("")], "use https");
    }
}
