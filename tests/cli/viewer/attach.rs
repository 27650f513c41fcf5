use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;

use super::Served;
use super::archive::unpacked_reference;
use crate::support::{command, example, project, run, summary};

/// A web server for `directory`. With `wraps`, it puts each value into `Ok`, as Legion Prof's server does.
fn publish(directory: PathBuf, wraps: bool) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<String> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let file = std::fs::read(directory.join(&head[0].split(' ').nth(1).unwrap()[1..]));
            let (status, mut body) = file.map_or((404, Vec::new()), |body| (200, body));
            if wraps && status == 200 {
                let value = zstd::decode_all(body.as_slice()).unwrap();
                body = zstd::encode_all([b"\xa1\x62Ok", value.as_slice()].concat().as_slice(), 1).unwrap();
            }
            write!(
                stream,
                "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                body.len()
            )
            .unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    url
}

fn spans(served: &Served) -> i64 {
    served.json("table/spans")["total"].as_i64().unwrap()
}

#[test]
fn our_archives_and_servers_open_side_by_side() {
    let scratch = tempfile::tempdir().unwrap();
    let (archive, mantid) = (scratch.path().join("first"), project("examples/mantid"));
    run("archive -o", &[&archive, &example()]).ok();
    let server = Served::start(&mut command("serve --port 0", &[&mantid]));
    let web = publish(archive.clone(), false) + "index.html";
    let attached = Served::start(&mut command("attach", &[&archive, &server.url, &web]));
    assert_eq!(spans(&attached), 2 * summary(&example()).int("spans") + summary(&mantid).int("spans"));

    let scene = attached.json("scene");
    let roots: Vec<_> = scene["lanes"].as_array().unwrap().iter().filter(|lane| lane["depth"] == 0).collect();
    assert_eq!((roots.len(), &roots[0]["name"]), (3, &"first".into()));
    assert_eq!(
        scene["duration"],
        summary(&example()).int("duration_ns").max(summary(&mantid).int("duration_ns"))
    );
    assert!(!scene.to_string().contains(server.parts().1.trim_end_matches('/')));
}

#[test]
fn the_references_archive_opens_from_a_directory_and_from_the_web() {
    let scratch = tempfile::tempdir().unwrap();
    let Some(archive) = unpacked_reference(scratch.path()) else { return };
    let (bare, wrapped) = (publish(archive.clone(), false), publish(archive.clone(), true));
    let attached = Served::start(&mut command("attach", &[&archive, &bare, &wrapped]));
    assert_eq!(
        spans(&attached),
        3 * summary(&crate::support::corpus("legion/stencil-2n").unwrap()).int("spans")
    );
}

#[test]
fn an_address_without_a_profile_is_refused() {
    let scratch = tempfile::tempdir().unwrap();
    let empty = publish(scratch.path().to_owned(), false);
    run("attach", &[&empty]).fails_with(1, &[&empty, "404"]);
    let server = Served::start(&mut command("serve --port 0", &[&project("examples/mantid")]));
    run("attach", &[&format!("http://{}", server.parts().0)]).fails_with(1, &["token", "403"]);
}

#[test]
fn an_https_address_is_greeted_in_tls() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let greeting =
        std::thread::spawn(move || BufReader::new(listener.accept().unwrap().0).fill_buf().unwrap()[0]);
    run("attach", &[&url]).fails_with(1, &[&url]);
    const HANDSHAKE: u8 = 22;
    assert_eq!(greeting.join().unwrap(), HANDSHAKE);
}
