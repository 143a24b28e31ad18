//! Who is served: the Host and Origin checks, and the token.

use crate::setup::*;
use support::{Daemon, get, get_with};

const ROUTES: [&str; 5] = ["/", "/metrics", "/api/v1/traces", "/api/v1/jobs", "/ws"];

fn status(daemon: &Daemon, route: &str, host: &str, header: &str) -> u16 {
    let upgrade = if route.starts_with("/ws") { UPGRADE } else { "" };
    let header = if header.is_empty() { String::new() } else { format!("{header}\r\n") };
    status_of(&mut connect(daemon), &request(route, host, &format!("{upgrade}{header}")))
}

fn served(route: &str) -> u16 {
    if route == "/ws" { 101 } else { 200 }
}

#[test]
fn a_tunnel_on_another_port_is_served_and_other_sites_are_not() {
    let setup = Setup::new("");
    let daemon = setup.start();
    for route in ROUTES {
        for host in ["localhost:8080", "127.0.0.1:9", "[::1]:8080", "LOCALHOST"] {
            let origin = format!("Origin: http://{host}");
            assert_eq!(status(&daemon, route, host, ""), served(route), "{route} {host}");
            assert_eq!(status(&daemon, route, host, &origin), served(route), "{route} {host}");
        }
        for host in ["other.example", "localhost.other.example", "127.0.0.1.example", "a b"] {
            let origin = format!("Origin: http://{host}");
            assert_eq!(status(&daemon, route, host, &origin), 403, "{route} {host}");
        }
        for origin in ["http://other.example:8080", "http://localhost:8081", "null"] {
            let origin = format!("Origin: {origin}");
            assert_eq!(status(&daemon, route, "localhost:8080", &origin), 403, "{route} {origin}");
        }
    }
    wait_for_refusals(&daemon, "host", 20);
    wait_for_refusals(&daemon, "origin", 15);
    assert_eq!(daemon.get("/healthz").body, "ok\n");
    assert_eq!(daemon.get("/nothing").status, 404);
}

#[test]
fn a_configured_proxy_is_served_whether_or_not_it_passes_the_host_on() {
    let setup = Setup::new(
        "[server]\nallowed_origins = ['https://portal.example']\nallowed_hosts = ['*.cluster.example']",
    );
    let daemon = setup.start();
    for host in ["portal.example", "127.0.0.1:19430", "node1.cluster.example:19430"] {
        assert_eq!(status(&daemon, "/ws", host, "Origin: https://portal.example"), 101, "{host}");
        assert_eq!(status(&daemon, "/ws", host, "Origin: https://portal.example:444"), 403);
        assert_eq!(status(&daemon, "/ws", host, "Origin: http://node2.cluster.example"), 403);
    }
    assert_eq!(status(&daemon, "/metrics", "othercluster.example", ""), 403);
}

#[test]
fn a_token_guards_everything_but_the_health_check() {
    let setup = Setup::new("[server]\ntoken_file = 'FOLDER/token'");
    let daemon = setup.start();
    let wrong = [
        String::new(),
        "Authorization: Bearer".to_owned(),
        format!("Authorization: Bearer {TOKEN}0"),
        format!("Authorization: Bearer {}", &TOKEN[..16]),
        "Cookie: fxtail_token=".to_owned(),
    ];
    for route in ROUTES {
        for header in &wrong {
            assert_eq!(status(&daemon, route, "localhost", header), 401, "{route} {header}");
        }
        let bearer = format!("Authorization: Bearer {TOKEN}");
        assert_eq!(status(&daemon, route, "localhost", &bearer), served(route));
    }
    for route in ["/nothing", "/healthz/../metrics", "//metrics", "/metrics?token="] {
        assert_eq!(status(&daemon, route, "localhost", ""), 401, "{route}");
    }
    assert_eq!(daemon.get("/healthz").status, 200);
    let scrape = daemon.get(&format!("/metrics?token={TOKEN}")).body;
    assert!(scrape.contains("fxtail_refusals_total{reason=\"token\"} 29\n"), "{scrape}");
    daemon.wait_for_log("/?token=TOKEN");
    assert!(!daemon.logs().contains(&TOKEN[..16]));
}

#[test]
fn a_link_with_the_token_becomes_a_cookie() {
    let setup = Setup::new("[server]\ntoken_file = 'FOLDER/token'");
    let daemon = setup.start();
    assert!(daemon.get("/").body.contains("<input name=\"token\""));
    assert!(!daemon.get("/?token=wrong").headers.contains_key("set-cookie"));

    let answer = daemon.get("/?token=0123456789abcdef%2B%2F%3D");
    assert_eq!((answer.status, answer.headers["location"].as_bytes()), (303, &b"./"[..]));
    let (cookie, attributes) =
        answer.headers["set-cookie"].to_str().unwrap().split_once(';').unwrap();
    assert!(attributes.contains("HttpOnly") && attributes.contains("SameSite"));
    let cookies = format!("Cookie: other=é; {cookie}");
    for route in ROUTES {
        assert_eq!(status(&daemon, route, "localhost", &cookies), served(route));
    }
    // A browser sends the cookie from the pages of other ports too.
    let from_elsewhere = format!("{cookies}\r\nOrigin: http://localhost:81");
    assert_eq!(status(&daemon, "/ws", "localhost", &from_elsewhere), 403);
}

#[test]
fn a_missing_a_wrong_and_a_changed_token_are_each_named() {
    let setup = Setup::new("[server]\ntoken_file = 'FOLDER/token'");
    let daemon = setup.start();
    assert!(daemon.get("/").body.contains("A token is needed."));
    assert!(daemon.get("/?token=other").body.contains("That token is wrong."));
    let cookie = format!("fxtail_token_{}=the-earlier-token", daemon.address.port());
    for route in ["/", "/ws"] {
        let answer = get_with(&daemon.url(route), &[("Cookie", &cookie)]);
        assert!(answer.status == 401 && answer.body.contains("The token has changed"), "{route}");
    }
}

#[test]
fn a_token_file_may_come_from_a_windows_editor() {
    let setup = Setup::new("[server]\ntoken_file = 'FOLDER/token'");
    setup.write("token", &format!("\u{feff}{TOKEN}\r\n"));
    let bearer = format!("Authorization: Bearer {TOKEN}");
    assert_eq!(status(&setup.start(), "/metrics", "localhost", &bearer), 200);
    std::fs::write(setup.path("token"), b"\xff\xfe0\x001\x00").unwrap();
    assert!(setup.refusal("127.0.0.1:0").contains("UTF-16"));
}

#[test]
fn the_metrics_can_be_opened_on_their_own() {
    let setup = Setup::new(
        "[server]\ntoken_file = 'FOLDER/token'\nopen_metrics = true\nmetrics_listen = '127.0.0.1:0'",
    );
    let daemon = setup.start();
    assert_eq!(ROUTES.map(|route| daemon.get(route).status), [401, 200, 401, 401, 401]);

    daemon.wait_for_log("the link for a browser");
    let logs = daemon.logs();
    let url = logs.split_once("only the metrics on ").unwrap().1.lines().next().unwrap();
    assert_eq!(get(&format!("{url}/metrics")).status, 200);
    let bearer = format!("Bearer {TOKEN}");
    let with_token = |route| get_with(&format!("{url}{route}"), &[("Authorization", &bearer)]);
    assert_eq!(ROUTES.map(|route| with_token(route).status), [404, 200, 404, 404, 404]);
}

#[test]
fn a_broken_access_setting_stops_the_start() {
    for (setting, cause) in [
        ("token_file = 'FOLDER/missing'", "missing: No such file"),
        ("token_file = 'FOLDER/empty'", "must hold one word"),
        ("token_file = 'FOLDER/short'", "must hold one word"),
        ("token_file = 'FOLDER'", "not a regular file"),
        ("token_file = ''", "the path is empty"),
        ("tokenfile = 'FOLDER/token'", "tokenfile"),
        ("tls_key = 'FOLDER/token'", "needs both"),
        ("tls_key = 'FOLDER/token'\ntls_certificate = 'FOLDER/token'", "no certificate"),
        ("allowed_hosts = ['*']", "expected a name"),
        ("allowed_origins = ['portal.example']", "expected a site"),
        ("socket_mode = 'rw'", "octal"),
        ("request_timeout = '0s'", "from 100ms"),
    ] {
        let setup = Setup::new(&format!("[server]\n{setting}"));
        setup.write("empty", "\n");
        setup.write("short", "secret");
        let logs = setup.refusal("127.0.0.1:0");
        assert!(logs.contains(cause), "{setting}: {logs}");
    }
}

#[test]
fn a_token_that_everyone_can_read_is_refused() {
    let token = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    std::fs::write(&token, TOKEN).unwrap();
    set_mode(token.path(), 0o644);
    let setup = Setup::new(&format!("[server]\ntoken_file = {:?}", token.path()));
    assert!(setup.refusal("127.0.0.1:0").contains("chmod 600"));
}

#[test]
fn an_address_beyond_loopback_needs_a_token_or_consent() {
    assert!(Setup::new("").refusal("0.0.0.0:0").contains("--allow-unauthenticated"));
    let setup = Setup::new("[server]\nmetrics_listen = '0.0.0.0:0'");
    assert!(setup.refusal("127.0.0.1:0").contains("open_metrics"));
}
