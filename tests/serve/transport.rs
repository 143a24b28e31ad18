//! TLS, Unix sockets, addresses that are taken, and the stop.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use flate2::read::GzDecoder;
use nix::sys::signal::Signal;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::setup::*;
use support::Process;

#[test]
fn tls_serves_requests_and_websockets_and_nothing_in_the_clear() {
    let setup = Setup::new("[server]\ntls_certificate = 'FOLDER/cert'\ntls_key = 'FOLDER/key'");
    let generate = || rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let identity = generate();
    setup.write("cert", &identity.cert.pem());
    setup.write("key", &generate().signing_key.serialize_pem());
    assert!(setup.refusal("127.0.0.1:0").contains("cannot use the TLS key"));

    setup.write("key", &identity.signing_key.serialize_pem());
    let daemon = setup.start();
    assert!(daemon.logs().contains("https://127.0.0.1:"));
    assert!(support::agent().get(daemon.url("/metrics")).call().is_err());

    #[allow(deprecated, reason = "the provider that the server uses")]
    let provider = rustls::crypto::ring::default_provider();
    let client = ClientConfig::builder_with_provider(provider.into());
    let client = client.with_safe_default_protocol_versions().unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(identity.cert.der().clone()).unwrap();
    let client = Arc::new(client.with_root_certificates(roots).with_no_client_auth());
    let secured = || {
        let session = ClientConnection::new(client.clone(), "localhost".try_into().unwrap());
        StreamOwned::new(session.unwrap(), connect(&daemon))
    };
    let mut stream = secured();
    assert_eq!(status_of(&mut stream, &request("/metrics", "localhost", "")), 200);
    assert!(rest_of(stream).contains("fxtail_refusals_total{reason=\"tls\"} 1\n"));
    let (mut socket, _) =
        tokio_tungstenite::tungstenite::client("wss://localhost/ws", secured()).unwrap();
    assert!(socket.read().unwrap().to_text().unwrap().contains("\"snapshot\""));
}

#[test]
fn a_unix_socket_is_private_and_survives_a_kill() {
    let setup = Setup::new("");
    let path = setup.path("socket");
    let address = format!("unix:{}", path.display());
    let start = || {
        let daemon = Process::spawn(&mut setup.command(&address));
        daemon.wait_for_log(&format!("serving on {address}"));
        daemon
    };
    let status = |route, headers| {
        status_of(&mut UnixStream::connect(&path).unwrap(), &request(route, "localhost", headers))
    };
    let mode = || path.metadata().unwrap().permissions().mode() & 0o777;

    let mut daemon = start();
    assert_eq!(mode(), 0o600);
    assert!(setup.refusal(&address).contains("in use"));
    assert_eq!((status("/metrics", ""), status("/ws", UPGRADE)), (200, 101));
    daemon.stop(Signal::SIGKILL);

    setup.write("config.toml", "[server]\nsocket_mode = '0660'");
    let mut daemon = start();
    assert_eq!((mode(), status("/metrics", "")), (0o660, 200));
    assert!(daemon.stop(Signal::SIGTERM).success());
    assert!(!path.exists());

    setup.write("socket", "precious");
    assert!(setup.refusal(&address).contains("no socket"));
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "precious");
}

#[test]
fn a_stop_lets_viewers_hear_of_it() {
    let setup = Setup::new("");
    let mut daemon = setup.start();
    let mut viewer = daemon.websocket();
    viewer.receive().unwrap();
    assert!(daemon.stop(Signal::SIGTERM).success());
    while !viewer.0.read().expect("the connection broke with no goodbye").is_close() {}
}

#[test]
fn a_chosen_address_that_is_taken_is_an_error() {
    let holder = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = holder.local_addr().unwrap().to_string();
    assert!(Setup::new("").refusal(&address).contains(&format!("cannot listen on {address}")));
}

#[test]
fn the_metrics_are_packed_for_a_client_that_asks() {
    let setup = Setup::new("");
    let daemon = setup.start();
    for (codings, is_packed) in [("br, GZIP;q=0.5", true), ("gzip;q=0", false), ("identity", false)]
    {
        let request = support::agent().get(daemon.url("/metrics"));
        let mut answer = request.header("Accept-Encoding", codings).call().unwrap();
        assert_eq!(answer.headers().contains_key("content-encoding"), is_packed, "{codings}");
        let body = answer.body_mut().read_to_vec().unwrap();
        let text = if is_packed { rest_of(GzDecoder::new(&body[..])) } else { rest_of(&body[..]) };
        assert!(text.contains("\nfxtail_viewers 0\n"), "{text}");
    }
}
