//! The token that clients show: in a header, a link or a cookie.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, ensure};
use axum::extract::{Query, Request};
use axum::http::header::{AUTHORIZATION, COOKIE};
use serde::Deserialize;
use subtle::ConstantTimeEq;

const LENGTHS: std::ops::RangeInclusive<usize> = 16..=512;
const MAX_FILE_BYTES: u64 = 16 << 10;

#[derive(Clone)]
pub struct Token(String);

impl Token {
    pub fn read(path: &Path) -> anyhow::Result<Token> {
        Token::read_checked(path)
            .with_context(|| format!("cannot use the token file {}", path.display()))
    }

    fn read_checked(path: &Path) -> anyhow::Result<Token> {
        let text = read_secret(path)?;
        // RFC 6750's alphabet, which is also safe in a cookie.
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-._~+/=".contains(c);
        ensure!(
            LENGTHS.contains(&text.len()) && text.chars().all(allowed),
            "it must hold one word of {} to {} letters, digits or -._~+/= \
             (`openssl rand -hex 32` makes one)",
            LENGTHS.start(),
            LENGTHS.end()
        );
        Ok(Token(text))
    }

    pub fn for_link(&self) -> String {
        self.0.replace('+', "%2B")
    }

    /// With no path, it holds for the folder of the link, which may be a proxy's prefix.
    pub fn cookie(&self, port: Option<u16>, secure: bool) -> String {
        let secure = if secure { "; Secure" } else { "" };
        format!("{}={}; HttpOnly; SameSite=Lax{secure}", cookie_name(port), self.0)
    }

    pub fn is_in(&self, request: &Request) -> bool {
        #[derive(Deserialize)]
        struct LinkQuery {
            token: String,
        }
        let link = Query::<LinkQuery>::try_from_uri(request.uri());
        // A space may be a "+" that was pasted into a link, or may have been pasted beside the token.
        let is_right = |shown: &str| self.is(&shown.replace(' ', "+"));
        if link.is_ok_and(|link| is_right(&link.token) || is_right(link.token.trim())) {
            return true;
        }
        let values = |name| {
            let values = request.headers().get_all(name).into_iter();
            values.map(|value| String::from_utf8_lossy(value.as_bytes()))
        };
        let as_bearer = values(AUTHORIZATION).any(|value| {
            let parts = value.split_once(' ');
            parts.is_some_and(|(scheme, shown)| {
                scheme.eq_ignore_ascii_case("bearer") && self.is(shown.trim())
            })
        });
        let as_cookie = values(COOKIE).any(|value| {
            let mut cookies = value.split(';').filter_map(|cookie| cookie.trim().split_once('='));
            cookies.any(|(name, shown)| name.starts_with("fxtail_token") && self.is(shown))
        });
        as_bearer || as_cookie
    }

    /// Whether the request has a cookie of this port's. With a refusal, the token has changed.
    pub fn was_shown_before(request: &Request, port: Option<u16>) -> bool {
        let name = format!("{}=", cookie_name(port));
        let values = request.headers().get_all(COOKIE).into_iter();
        values
            .map(|value| String::from_utf8_lossy(value.as_bytes()))
            .any(|cookies| cookies.split(';').any(|cookie| cookie.trim().starts_with(&name)))
    }

    fn is(&self, shown: &str) -> bool {
        self.0.as_bytes().ct_eq(shown.as_bytes()).into()
    }
}

/// Browsers share cookies between the ports of a host, where each tunnel has its own token.
fn cookie_name(port: Option<u16>) -> String {
    port.map_or("fxtail_token".to_owned(), |port| format!("fxtail_token_{port}"))
}

/// As [`read_word`], for a file that other users must not be able to read.
pub fn read_secret(path: &Path) -> anyhow::Result<String> {
    ensure!(fs::metadata(path)?.is_file(), "it is not a regular file");
    ensure!(!is_open_to_all(path)?, "every user can read or change it (run chmod 600 on it)");
    read_word(path)
}

/// A token file's text, without the line end and the byte order mark that an editor may add.
pub fn read_word(path: &Path) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    let is_utf16 = bytes.starts_with(&[0xff, 0xfe]) || bytes.starts_with(&[0xfe, 0xff]);
    ensure!(!is_utf16, "it is saved as UTF-16 (it starts with that BOM); save it as UTF-8");
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim().to_owned())
}

fn is_open_to_all(path: &Path) -> std::io::Result<bool> {
    let path = path.canonicalize()?;
    let grants = |path: &Path, bits: u32| {
        fs::metadata(path).is_ok_and(|found| found.permissions().mode() & bits != 0)
    };
    Ok(grants(&path, 0o006) && path.ancestors().skip(1).all(|folder| grants(folder, 0o001)))
}
