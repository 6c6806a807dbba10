//! The web console's files. They hold no data, so they need no key.

use axum::Router;
use axum::http::header;
use axum::routing::{MethodRouter, get};

use crate::engine::Engine;

/// Only our own files run, and no string can become markup or script.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! embedded {
    ($($name:literal),* $(,)?) => {
        &[$((concat!("/console/", $name), include_str!(concat!("../console/", $name)))),*]
    };
}

const SCRIPTS: &[(&str, &str)] = embedded![
    "api.js",
    "diff.js",
    "dom.js",
    "main.js",
    "widgets.js",
    "pages/advice.js",
    "pages/audit.js",
    "pages/changes.js",
    "pages/key.js",
    "pages/playground.js",
    "pages/review.js",
    "pages/selection.js",
    "pages/servers.js",
    "pages/tools.js",
];
const STYLES: &[(&str, &str)] = embedded!["base.css", "pages.css", "widgets.css"];
const IMAGES: &[(&str, &str)] = embedded!["icon.svg"];
const PAGES: &[(&str, &str)] = &[("/", include_str!("../console/index.html"))];

pub fn routes() -> Router<Engine> {
    let kinds = [
        (PAGES, "text/html; charset=utf-8"),
        (SCRIPTS, "text/javascript; charset=utf-8"),
        (STYLES, "text/css; charset=utf-8"),
        (IMAGES, "image/svg+xml"),
    ];
    let mut router = Router::new();
    for (files, media_type) in kinds {
        for (path, content) in files {
            router = router.route(path, file(media_type, content));
        }
    }
    router
}

fn file(media_type: &'static str, content: &'static str) -> MethodRouter<Engine> {
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // An upgrade must never meet the scripts of the version before.
        (header::CACHE_CONTROL, "no-cache"),
    ];
    get(move || async move { (headers, content) })
}
