//! The page's files, embedded.

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::routing::get;

/// Task names are other people's text, so the page may run, fetch and build nothing but its own.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'; \
    require-trusted-types-for 'script'";

macro_rules! own_files {
    ($($name:literal),+ $(,)?) => {
        [$((concat!("/assets/", $name), include_str!(concat!("../../../web/page/", $name)))),+]
    };
}

pub fn routes() -> Router {
    let own = own_files![
        "charts.js",
        "colours.js",
        "connection.js",
        "curves.js",
        "dom.js",
        "format.js",
        "gestures.js",
        "icon.svg",
        "jobs.js",
        "layout.css",
        "main.js",
        "minimap.js",
        "names.js",
        "raster.js",
        "status.js",
        "table.js",
        "theme.css",
        "theme.js",
        "timeline.css",
        "timeline.js",
        "tooltip.js",
        "viewport.js",
    ];
    let others = [
        ("/", include_str!("../../../web/page/index.html")),
        ("/assets/uplot.js", include_str!("../../../web/vendor/uplot/uPlot.esm.js")),
        ("/assets/uplot.css", include_str!("../../../web/vendor/uplot/uPlot.min.css")),
    ];
    own.into_iter().chain(others).fold(Router::new(), |router, (path, text)| {
        let headers = [
            (CONTENT_TYPE, media_type(path)),
            (CONTENT_SECURITY_POLICY, POLICY),
            (CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get(async move || (headers, text)))
    })
}

fn media_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    }
}
