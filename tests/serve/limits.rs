//! Each limit refuses clearly, is counted, and leaves the scrapes alone.

use std::io::Write;

use crate::setup::*;
use support::Recording;

#[test]
fn five_hundred_viewers_fit_by_default() {
    let setup = Setup::new("");
    let daemon = setup.start();
    // They come all at once, as after a restart, and never read a message.
    let arrive = |_| {
        let mut viewer = connect(&daemon);
        viewer.write_all(request("/ws", "localhost", UPGRADE).as_bytes()).unwrap();
        viewer
    };
    let mut viewers: Vec<_> = (0..500).map(arrive).collect();
    for viewer in &mut viewers {
        assert_eq!(status_of(viewer, ""), 101);
    }
    daemon.wait_for_metric("fxtail_viewers", &[], 500.0);
    drop(viewers);
    let metrics = daemon.wait_for_metric("fxtail_viewers", &[], 0.0);
    assert_eq!(metrics.sum("fxtail_refusals_total", &[("reason", "viewers")]), Some(0.0));
}

#[test]
fn a_viewer_too_many_is_refused_until_another_leaves() {
    let setup = Setup::new("[server]\nmax_viewers = 2\nmax_connections = 2");
    let daemon = setup.start();
    // The page asks in this way why its socket was refused. That takes no viewer's place.
    assert_eq!(daemon.get("/ws").status, 204);
    let (mut first, second) = (daemon.websocket(), daemon.websocket());
    let mut third = connect(&daemon);
    assert_eq!(status_of(&mut third, &request("/ws", "localhost", UPGRADE)), 503);
    assert!(rest_of(third).contains("max_viewers"));
    assert!(daemon.get("/ws").body.contains("max_viewers"));
    wait_for_refusals(&daemon, "viewers", 2);
    assert_eq!(first.receive().unwrap()["type"], "snapshot");

    drop(second);
    daemon.wait_for_metric("fxtail_viewers", &[], 1.0);
    assert_eq!(daemon.websocket().receive().unwrap()["type"], "snapshot");
}

#[test]
fn silent_connections_make_room_for_a_scrape() {
    let setup = Setup::new("[server]\nmax_connections = 3\nrequest_timeout = '1h'");
    let daemon = setup.start();
    let [oldest, _second, mut newest] = [(); 3].map(|()| connect(&daemon));
    let metrics = daemon.metrics();
    assert_eq!(metrics.sum("fxtail_refusals_total", &[("reason", "connections")]), Some(1.0));
    let farewell = rest_of(oldest);
    assert!(farewell.starts_with("HTTP/1.1 503") && farewell.contains("max_connections"));
    assert_eq!(status_of(&mut newest, &request("/healthz", "localhost", "")), 200);
}

#[test]
fn a_slow_request_times_out_and_a_websocket_does_not() {
    let setup = Setup::new("[server]\nrequest_timeout = '2s'");
    let daemon = setup.start();
    let _viewer = daemon.websocket();
    let mut slow = connect(&daemon);
    slow.write_all(b"GET /metrics HTTP/1.1\r\nHo").unwrap();
    let farewell = rest_of(slow);
    assert!(farewell.starts_with("HTTP/1.1 408") && farewell.contains("request_timeout"));
    wait_for_refusals(&daemon, "timeout", 1);
    assert_eq!(daemon.metrics().sum("fxtail_viewers", &[]), Some(1.0));
}

#[test]
fn large_and_malformed_requests_are_refused() {
    let setup = Setup::new("");
    let daemon = setup.start();
    let status = |request: &str| status_of(&mut connect(&daemon), request);
    let padded = |size| request("/healthz", "localhost", &format!("X: {}\r\n", "x".repeat(size)));
    assert_eq!(status(&padded(30_000)), 200);
    assert_eq!(status(&padded(40_000)), 431);
    assert_eq!(status(&request(&"/x".repeat(20_000), "localhost", "")), 431);
    assert_eq!(status(&request("/metrics", "localhost", "Content-Length: 1000000000\r\n")), 413);
    wait_for_refusals(&daemon, "request_size", 3);
    assert_eq!(status("\x16\x03\x01 not a request\r\n\r\n"), 400);
    wait_for_refusals(&daemon, "malformed", 1);
}

#[test]
fn series_beyond_the_limit_are_left_out_and_counted() {
    let recording = Recording::unpack("1.4.7-simulated-gpus");
    let setup = Setup::new("[metrics]\nmax_series = 100");
    let daemon = setup.follow(&recording.traces);
    let metrics = daemon.metrics();
    let series = metrics.samples.iter().filter(|sample| sample.labels.contains_key("trace"));
    assert!(series.count() <= 100);
    assert_eq!(metrics.sum("starpu_ready_tasks", &[]), Some(0.0));
    assert!(metrics.sum("fxtail_omitted_series", &[]) > Some(0.0));
    assert_eq!(metrics.sum("fxtail_refusals_total", &[("reason", "series")]), Some(1.0));
    daemon.wait_for_log("max_series");
}
