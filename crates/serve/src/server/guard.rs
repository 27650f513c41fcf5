//! Who may ask. Login nodes are shared, and any web page can make a browser send requests to them.

use std::io;
use std::net::IpAddr;

use axum::http::uri::Authority;

#[derive(Clone)]
pub struct Guard {
    /// The first part of every path, which other users of the host do not know.
    pub token: Option<String>,
    /// Names by which the server may be called, besides `localhost`.
    pub host_names: Vec<String>,
    /// It listens on more than loopback, so it may be called by any address.
    pub is_exposed: bool,
    /// Web pages from these may read the answers; `*` stands for all.
    pub origins: Vec<String>,
}

pub fn new_token() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|cause| io::Error::other(cause.to_string()))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

impl Guard {
    /// A name of somebody else's may have been pointed at us. Any port will do, for tunnels.
    pub(super) fn knows_host(&self, header: &str) -> bool {
        let Some(authority) = header.parse::<Authority>().ok().filter(|_| !header.contains('@')) else {
            return false;
        };
        match authority.host().trim_matches(['[', ']']) {
            name if name.eq_ignore_ascii_case("localhost") => true,
            name => match name.parse::<IpAddr>() {
                Ok(address) => address.is_loopback() || self.is_exposed,
                Err(_) => self.host_names.iter().any(|known| known.eq_ignore_ascii_case(name)),
            },
        }
    }

    /// What follows the token. The time that this takes does not tell how much of a guess was right.
    pub(super) fn admit<'a>(&self, path: &'a str) -> Option<&'a str> {
        let Some(token) = &self.token else { return Some(path) };
        let (given, rest) = path.strip_prefix('/')?.split_at_checked(token.len())?;
        let difference =
            given.bytes().zip(token.bytes()).fold(0, |all, (a, b)| std::hint::black_box(all | (a ^ b)));
        (difference == 0 && (rest.is_empty() || rest.starts_with('/'))).then_some(rest)
    }

    pub(super) fn allows_origin(&self, origin: &str) -> bool {
        self.origins.iter().any(|allowed| allowed == "*" || allowed.eq_ignore_ascii_case(origin))
    }
}
