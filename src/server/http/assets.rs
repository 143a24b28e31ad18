//! The page's files, embedded. The server hands them out one by one, and a report holds them all.

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::routing::get;
use include_dir::{Dir, include_dir};

/// Task names are other people's text, so the page may run, fetch and build nothing but its own.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'; \
    require-trusted-types-for 'script'";

/// It refers to each of the other files as `assets/NAME`.
pub const INDEX: &str = include_str!("../../../web/page/index.html");

static PAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/web/page");

/// The name and the text of each file but the index and the declarations of types.
pub fn files() -> impl Iterator<Item = (&'static str, &'static str)> {
    let own = PAGE.files().filter_map(|file| Some((file.path().to_str()?, file.contents_utf8()?)));
    let own = own.filter(|(name, _)| [".js", ".css", ".svg"].iter().any(|end| name.ends_with(end)));
    let vendored = [
        ("uplot.js", include_str!("../../../web/vendor/uplot/uPlot.esm.js")),
        ("uplot.css", include_str!("../../../web/vendor/uplot/uPlot.min.css")),
    ];
    own.chain(vendored)
}

pub fn routes() -> Router {
    let assets = files().map(|(name, text)| (format!("/assets/{name}"), text));
    assets.chain([("/".to_owned(), INDEX)]).fold(Router::new(), |router, (path, text)| {
        let headers = [
            (CONTENT_TYPE, media_type(&path)),
            (CONTENT_SECURITY_POLICY, POLICY),
            (CACHE_CONTROL, "no-cache"),
        ];
        router.route(&path, get(async move || (headers, text)))
    })
}

pub fn media_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    }
}
