//! A receiver of remote write on loopback, which answers as a test says and keeps what it takes.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};

use prost::Message;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::{Metrics, Sample};

#[derive(Message)]
struct WriteRequest {
    #[prost(message, repeated, tag = "1")]
    timeseries: Vec<TimeSeries>,
}

#[derive(Message)]
struct TimeSeries {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<Label>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Point>,
}

#[derive(Message)]
struct Label {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct Point {
    #[prost(double, tag = "1")]
    value: f64,
    #[prost(int64, tag = "2")]
    timestamp: i64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    Status(u16),
    Never,
}

#[derive(Clone)]
pub struct Request {
    /// The request line and the headers, in lower case but for the values.
    pub head: String,
    pub body: Vec<u8>,
    pub answer: Answer,
}

#[derive(Clone)]
pub struct Receiver {
    pub address: SocketAddr,
    state: Arc<Mutex<(Answer, Vec<Request>)>>,
}

impl Receiver {
    pub fn start(answer: Answer, tls: Option<Arc<ServerConfig>>) -> Receiver {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new((answer, Vec::new())));
        let receiver = Receiver { address: listener.local_addr().unwrap(), state };
        let served = receiver.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (served, tls) = (served.clone(), tls.clone());
                std::thread::spawn(move || match tls {
                    Some(tls) => {
                        served.serve(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream))
                    }
                    None => served.serve(stream),
                });
            }
        });
        receiver
    }

    fn serve(&self, stream: impl Read + Write) -> Option<()> {
        let mut stream = BufReader::new(stream);
        loop {
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") {
                stream.read_line(&mut head).ok().filter(|&count| count > 0)?;
            }
            let length = head.split_once("content-length: ")?.1.split_once('\r')?.0;
            let mut body = vec![0; length.parse().ok()?];
            stream.read_exact(&mut body).ok()?;
            let mut state = self.state.lock().unwrap();
            let answer = state.0;
            state.1.push(Request { head, body, answer });
            drop(state);
            if let Answer::Status(status) = answer {
                let text = format!("HTTP/1.1 {status} Test\r\ncontent-length: 7\r\n\r\n\x1b[2Jwhy");
                stream.get_mut().write_all(text.as_bytes()).ok()?;
            }
        }
    }

    pub fn url(&self) -> String {
        format!("http://{}/api/v1/write", self.address)
    }

    pub fn answer(&self, answer: Answer) {
        self.state.lock().unwrap().0 = answer;
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().1.clone()
    }

    /// The latest sample of each series that was taken and is not stale. It checks the rules of the
    /// specification that a sender must keep.
    pub fn latest(&self) -> Metrics {
        let mut latest = BTreeMap::new();
        for request in self.requests().iter().filter(|it| it.answer == Answer::Status(200)) {
            let bytes = snap::raw::Decoder::new().decompress_vec(&request.body).unwrap();
            for series in WriteRequest::decode(&bytes[..]).unwrap().timeseries {
                assert!(series.labels.is_sorted_by(|a, b| a.name < b.name), "{series:?}");
                assert!(series.labels.iter().all(|label| !label.value.is_empty()), "{series:?}");
                let labels: BTreeMap<_, _> =
                    series.labels.into_iter().map(|it| (it.name, it.value)).collect();
                let [Point { value, timestamp }] = series.samples[..] else { panic!("{labels:?}") };
                // Two of a job's `run`s may push at once, and the later time wins.
                let known = latest.entry(labels).or_insert((timestamp, value));
                if timestamp > known.0 {
                    *known = (timestamp, value);
                }
            }
        }
        let sample = |(mut labels, (_, value)): (BTreeMap<String, String>, (i64, f64))| {
            let name = labels.remove("__name__").unwrap();
            (!value.is_nan()).then_some(Sample { name, labels, value })
        };
        Metrics { text: String::new(), samples: latest.into_iter().filter_map(sample).collect() }
    }
}
