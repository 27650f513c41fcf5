//! Costs by library, and what is said and fetched for code that has no debug information.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use super::*;
use crate::hpctoolkit::cell;

#[test]
fn a_binary_that_is_twice_in_a_stack_counts_once() {
    // The program calls the library, which burns 0.1 s and then calls back into the program for 0.3 s.
    let built = built_by(
        "cc -O2 -g -shared -fPIC -DLIBRARY -o libvisit.so $P/callback.c && \
         cc -O2 -g -o app $P/callback.c -L. -lvisit -Wl,-rpath,$PWD",
    );
    let recorded = record("auto", "", &built.path("app"), "");
    let mut modules = table("modules", &recorded.recording);
    modules.retain(|row| row.text("metric") == CPU);
    let total = cell(&table("metrics", &recorded.recording), &[("metric", CPU)], "total");
    // A sample or two may fall at an address in no function, as in the loader, and those have no row.
    assert_near(modules.iter().map(|row| row.float("exclusive")).sum(), total, 0.05 * total);
    for (module, inclusive, exclusive) in
        [("app", 1.0, 0.75), ("libvisit.so", 1.0, 0.25), ("libc.so.6", 1.0, 0.0)]
    {
        let row = modules.iter().find(|row| row.text("module") == module).unwrap();
        // There are 80 samples, of which the program's start may take several.
        assert_near(row.float("inclusive") / total, inclusive, 0.2);
        assert_near(row.float("exclusive") / total, exclusive, 0.2);
    }
}

/// The report on a run of what `script` builds, on one line.
fn report_on(script: &str) -> String {
    let built = built_by(&format!("build() {{ cc -O2 -pthread -o app $P/split.c \"$@\"; }}; {script}"));
    let report = record("auto", "", &built.path("app"), "split=0.2").report();
    Vec::from_iter(report.split_whitespace()).join(" ")
}

#[test]
fn the_report_says_what_would_give_lines_to_costly_code() {
    let note = r#"printf '\4\0\0\0\40\0\0\0\176\32\376\312FDO\0{"type":"rpm","name":"solver"}\0\0' > note"#;
    for (script, advice) in [
        ("build", "of app that has no lines: build it with -g"),
        ("build -s", "no lines, and few names: build it with -g, and do not strip it"),
        (
            &format!("build -s; {note}; objcopy --add-section .note.package=note app"),
            "package solver-debuginfo",
        ),
    ] {
        let report = report_on(script);
        assert!(report.contains(advice), "{report}");
    }
    // A few samples may fall in a library that has none.
    assert!(!report_on("build -g").contains("of app that has no lines"));
}

#[test]
fn a_program_of_debian_gets_the_name_of_its_debug_package() {
    let (Some(dpkg), Some(program)) = (on_path("dpkg"), on_path("md5sum")) else { return };
    let owner = Outcome::of(isolated(dpkg).args(["-S", "*/bin/md5sum"])).ok().stdout;
    // It reads a small file again and again, as filling the page cache can take longer than the sums.
    let built = built_by("truncate -s 2M zeros");
    Outcome::of(&mut built.record("-q", &program, &"zeros ".repeat(100))).ok();
    let report = built.report();
    assert!(report.contains(&format!("{}-dbgsym", owner.split(':').next().unwrap())), "{report}");
}

/// A debuginfod server on the loopback interface.
struct Server {
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// It has one file. Without one, it never answers.
    fn with(file: Option<(String, Vec<u8>)>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            let mut unanswered = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let path = head[0].split(' ').nth(1).unwrap().to_owned();
                requests.lock().unwrap().push(path.clone());
                let (status, body) = match &file {
                    Some((id, bytes)) if path == format!("/buildid/{id}/debuginfo") => ("200 OK", &bytes[..]),
                    Some(_) => ("404 Not Found", &[][..]),
                    None => {
                        unanswered.push(stream);
                        continue;
                    }
                };
                let head = format!(
                    "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                    body.len()
                );
                let _ = stream.write_all(&[head.as_bytes(), body].concat());
            }
        });
        server
    }

    fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

/// A stripped program, with `app.debug`, its build id in `id`, and `other.debug` of another build.
fn stripped() -> (Scratch, String) {
    let built = built_by(
        "cc -O2 -g -pthread -Wl,--build-id -o app $P/split.c && objcopy --only-keep-debug app app.debug && strip app && \
         cc -O1 -g -pthread -Wl,--build-id -o other.debug $P/split.c && readelf -n app | sed -n 's/.*Build ID: //p' > id",
    );
    let id = read(&built.path("id")).trim().to_owned();
    (built, id)
}

fn asking(server: &Server, built: &Scratch, mut command: std::process::Command) -> Outcome {
    command.env("DEBUGINFOD_URLS", &server.url).env("XDG_CACHE_HOME", built.path("cache"));
    Outcome::of(&mut command).ok()
}

#[test]
fn debuginfod_is_asked_when_a_recording_is_read_and_only_once() {
    let (built, id) = stripped();
    let server = Server::with(Some((id.clone(), std::fs::read(built.path("app.debug")).unwrap())));
    let recorded = asking(&server, &built, built.record("", &built.path("app"), "split=0.2"));
    assert!(recorded.stderr.contains("<unknown procedure>"), "{recorded:?}");
    std::fs::remove_file(built.path("app")).unwrap();
    let functions = |flags: &str| {
        asking(&server, &built, command(&format!("table functions {flags}"), &[&built.recording])).stdout
    };
    assert!(!functions("--foreign").contains("churn"));
    assert!(server.take_requests().is_empty());

    assert!(functions("").contains("churn"));
    assert!(server.take_requests().contains(&format!("/buildid/{id}/debuginfo")));
    assert!(built.path(&format!("cache/debuginfod_client/{id}/debuginfo")).is_file());
    assert!(functions("").contains("churn"));
    assert!(server.take_requests().is_empty());
}

#[test]
fn a_server_that_sends_another_build_or_nothing_is_named_and_the_rest_is_shown() {
    let (built, id) = stripped();
    Outcome::of(&mut built.record("-q", &built.path("app"), "split=0.2")).ok();
    let other = std::fs::read(built.path("other.debug")).unwrap();
    for (file, seconds, cause) in [(Some((id.clone(), other)), "60", "another build"), (None, "1", "time")] {
        let mut functions = command("table functions", &[&built.recording]);
        functions.env("DEBUGINFOD_MAXTIME", seconds);
        let outcome = asking(&Server::with(file), &built, functions);
        assert!(outcome.stdout.contains("<unknown procedure>") && !outcome.stdout.contains("churn"));
        assert!(outcome.stderr.contains("debuginfod:") && outcome.stderr.contains(cause), "{outcome:?}");
        assert_eq!(
            built.path(&format!("cache/debuginfod_client/{id}")).read_dir().into_iter().flatten().count(),
            0
        );
    }
}
