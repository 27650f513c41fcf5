//! HTTP: the page, its questions, and another viewer's [`Protocol`], all behind one [`Guard`].

mod answer;
mod api;
mod calls;
mod guard;
mod index;
mod pace;
mod protocol;
mod readings;
mod routes;
mod source;
mod state;
mod workers;

use std::io::{self, Read};
use std::net::TcpListener;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::*;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use flate2::Compression;
use flate2::bufread::GzEncoder;
use perfloom_resources::threads::{self, Count, NoThreads};

use crate::tiles::json;
use answer::{Answer, BINARY, Query};
pub use answer::{Refusal, absent, failed, malformed};
pub use guard::{Guard, new_token};
pub use index::{Index, NewIndex};
pub use protocol::{Protocol, Question};
use readings::Equipment;
pub use readings::Growing;
#[cfg(test)]
pub(crate) use readings::News;
pub use source::Handover;
use source::Source;
use workers::Workers;

/// A server that has its threads, and so cannot fail for the lack of them once its address is known.
pub struct Ready {
    guard: Guard,
    workers: Workers,
    source: Arc<Source>,
}

impl Ready {
    /// A page that follows a recording says which reading its ids are of.
    fn route(&self, path: &str, query: &str) -> Answer {
        if matches!(path, "" | "index.html") {
            return Ok(("text/html; charset=utf-8", crate::page::served().into()));
        }
        if let Some(answer) = self.source.indexed_answer(path, query) {
            return Ok(("application/json", answer));
        }
        let (readings, reading) = (self.source.readings(), Query(query).optional("reading")?);
        if path == "api/news" {
            let insists = Query(query).optional("now")?.unwrap_or(false);
            return Ok(("application/json", json(&readings.news(reading.unwrap_or(0), insists))));
        }
        let server = reading.map_or_else(|| Some(readings.newest()), |it| readings.numbered(it));
        // It is no error that a page has fallen behind: this status tells it to catch up.
        server.ok_or((StatusCode::RESET_CONTENT, String::new()))?.route(path, query)
    }

    fn respond(&self, request: &Parts) -> Response {
        let header = |name| request.headers.get(name).and_then(|value: &HeaderValue| value.to_str().ok());
        if !header(HOST).is_some_and(|host| self.guard.knows_host(host)) {
            return (
                StatusCode::FORBIDDEN,
                "this server does not go by that host name; use its printed address",
            )
                .into_response();
        }
        let Some(path) = self.guard.admit(request.uri.path()) else {
            return (StatusCode::FORBIDDEN, "use the whole address that perfloom printed").into_response();
        };
        let mut response = match (&request.method, path.strip_prefix('/')) {
            (&Method::OPTIONS, _) => StatusCode::NO_CONTENT.into_response(),
            (&Method::GET | &Method::HEAD, None) => {
                (StatusCode::TEMPORARY_REDIRECT, [(LOCATION, format!("{}/", request.uri.path()))])
                    .into_response()
            }
            (&Method::GET | &Method::HEAD, Some(path)) => {
                match self.route(path, request.uri.query().unwrap_or_default()) {
                    Ok((media_type, body)) => {
                        let takes_gzip = header(ACCEPT_ENCODING).is_some_and(|known| known.contains("gzip"));
                        with_body(media_type, body, takes_gzip)
                    }
                    Err(refusal) => refusal.into_response(),
                }
            }
            _ => (StatusCode::METHOD_NOT_ALLOWED, [(ALLOW, "GET, HEAD, OPTIONS")]).into_response(),
        };
        let mut add = |name, value| response.headers_mut().insert(name, HeaderValue::from_static(value));
        add(CACHE_CONTROL, "no-store");
        add(X_CONTENT_TYPE_OPTIONS, "nosniff");
        add(REFERRER_POLICY, "no-referrer");
        if header(ORIGIN).is_some_and(|origin| self.guard.allows_origin(origin)) {
            add(ACCESS_CONTROL_ALLOW_METHODS, "GET");
            add(ACCESS_CONTROL_ALLOW_HEADERS, "accept, content-type");
            add(ACCESS_CONTROL_MAX_AGE, "3600");
            add(HeaderName::from_static("access-control-allow-private-network"), "true");
            response.headers_mut().insert(ACCESS_CONTROL_ALLOW_ORIGIN, request.headers[ORIGIN].clone());
        }
        response
    }
}

/// Text is compressed, as most users sit behind a tunnel.
fn with_body(media_type: &'static str, body: Vec<u8>, takes_gzip: bool) -> Response {
    let mut packed = Vec::new();
    let is_worthwhile = takes_gzip && media_type != BINARY && body.len() > 4096;
    if is_worthwhile && GzEncoder::new(body.as_slice(), Compression::fast()).read_to_end(&mut packed).is_ok()
    {
        return ([(CONTENT_TYPE, media_type), (CONTENT_ENCODING, "gzip")], Body::from(packed))
            .into_response();
    }
    ([(CONTENT_TYPE, media_type)], Body::from(body)).into_response()
}

async fn handle(State(server): State<Arc<Ready>>, request: Request) -> Response {
    let (request, _) = request.into_parts();
    let for_worker = Arc::clone(&server);
    let response = server.workers.run(move || for_worker.respond(&request)).await;
    response.unwrap_or_else(|| failed("perfloom has a fault; please report it").into_response())
}

impl Ready {
    /// Questions that the `index` does not answer wait until the profile has been handed over.
    pub fn new(
        index: Option<Index>,
        new_protocol: fn() -> Box<dyn Protocol>,
        guard: Guard,
    ) -> Result<(Self, Handover), NoThreads> {
        let pool = Arc::new(threads::start_pool(Count::AtMost(rayon::current_num_threads()))?);
        let (handover, source) =
            Handover::new(index, Equipment { pool, new_protocol, is_public: guard.token.is_none() });
        Ok((Self { guard, workers: Workers::start()?, source }, handover))
    }

    /// Answers requests until the process is ended.
    pub fn run(self, listener: TcpListener) -> io::Result<()> {
        let router = axum::Router::new().fallback(handle).with_state(Arc::new(self));
        listener.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener)?;
            let listener =
                axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
            axum::serve(listener, router).await
        })
    }
}
