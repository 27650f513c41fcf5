//! The viewer's server and files, and the commands for sharing. The page itself is tested in a
//! browser, by `viewer/tests`.

mod archive;
mod attach;
mod calls;
mod index;
mod legacy;
pub mod page;
mod server;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Command, Stdio};

/// A running `perfloom serve` or the like, which is ended on drop.
pub struct Served {
    child: Child,
    pub stdout: BufReader<ChildStdout>,
    pub url: String,
}

pub struct Response {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: Vec<u8>,
}

impl Served {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (mut stdout, mut url) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        stdout.read_line(&mut url).unwrap();
        let served = Self { child, stdout, url: url.trim_end().to_owned() };
        assert!(served.url.starts_with("http://127.0.0.1:"), "{command:?} printed {url:?}");
        served
    }

    /// The host with its port, and the path without its first slash.
    pub fn parts(&self) -> (&str, &str) {
        self.url["http://".len()..].split_once('/').unwrap()
    }

    pub fn send(&self, request: &[u8]) -> Response {
        let mut stream = TcpStream::connect(self.parts().0).unwrap();
        // A server may answer and hang up before it has read all of a bad request.
        let mut bytes = Vec::new();
        let _ = stream.write_all(request);
        let _ = stream.read_to_end(&mut bytes);
        let end = bytes.windows(4).position(|bytes| bytes == b"\r\n\r\n").expect("a response");
        let head = String::from_utf8_lossy(&bytes[..end]).to_lowercase();
        Response { status: head[9..12].parse().unwrap(), head, body: bytes.split_off(end + 4) }
    }

    /// `path` is below the printed address. Each of `headers` ends its own line.
    pub fn ask(&self, method: &str, path: &str, headers: &str) -> Response {
        let (host, base) = self.parts();
        self.send(format!("{method} /{base}{path} HTTP/1.0\r\nHost: {host}\r\n{headers}\r\n").as_bytes())
    }

    #[track_caller]
    pub fn json(&self, question: &str) -> serde_json::Value {
        let response = self.ask("GET", &format!("api/{question}"), "");
        assert_eq!(response.status, 200, "{}", String::from_utf8_lossy(&response.body));
        serde_json::from_slice(&response.body).unwrap()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
