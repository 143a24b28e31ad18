use serde_json::Value;

pub struct Response {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub body: String,
}

impl Response {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }
}

/// A client that uses no proxy, follows no redirect, and takes any status for an answer.
pub fn agent() -> ureq::Agent {
    let config = ureq::Agent::config_builder().proxy(None).max_redirects(0);
    config.http_status_as_error(false).timeout_global(Some(super::DEADLINE)).build().into()
}

#[track_caller]
pub fn get(url: &str) -> Response {
    get_with(url, &[])
}

#[track_caller]
pub fn get_with(url: &str, headers: &[(&str, &str)]) -> Response {
    let request = agent().get(url);
    let request = headers.iter().fold(request, |request, &(key, value)| request.header(key, value));
    let response = request.call().unwrap_or_else(|error| panic!("GET {url}: {error}"));
    let (head, mut body) = response.into_parts();
    let body = String::from_utf8_lossy(&body.with_config().read_to_vec().unwrap()).into_owned();
    Response { status: head.status.as_u16(), headers: head.headers, body }
}
