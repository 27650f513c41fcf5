use std::fs;
use std::io::BufRead;
use std::os::unix::fs::PermissionsExt;

use super::Served;
use crate::support::{command, example, run, table, wait_for};

fn serve(flags: &str) -> Served {
    Served::start(&mut command(&format!("serve --port 0 {flags}"), &[&example()]))
}

#[test]
fn nothing_is_given_without_the_token() {
    let (served, other) = (serve(""), serve(""));
    let (host, base) = served.parts();
    assert!(base.len() > 32 && base != other.parts().1);
    assert_eq!(served.ask("GET", "", "").status, 200);
    let longer = format!("{}0/", base.trim_end_matches('/'));
    for path in ["", "info", "api/scene", other.parts().1, &base[1..], &longer] {
        let response = served.send(format!("GET /{path} HTTP/1.0\r\nHost: {host}\r\n\r\n").as_bytes());
        assert_eq!(response.status, 403, "{path}");
    }
    let bare = served
        .send(format!("GET /{} HTTP/1.0\r\nHost: {host}\r\n\r\n", base.trim_end_matches('/')).as_bytes());
    assert!(bare.status == 307 && bare.head.contains(&format!("location: /{base}")));

    let open = serve("--no-token");
    assert_eq!((open.parts().1, open.ask("GET", "info", "").status), ("", 200));
}

#[test]
fn only_our_own_host_names_are_answered() {
    let served = serve("--no-token");
    let status = |header: &str| served.send(format!("GET /info HTTP/1.0\r\n{header}\r\n").as_bytes()).status;
    for host in ["localhost:9", "127.0.0.1", "[::1]:8080"] {
        assert_eq!(status(&format!("Host: {host}\r\n")), 200, "{host}");
    }
    for host in ["rebound.example", "localhost.example", "127.0.0.1.example:80", "a@localhost", ""] {
        assert_eq!(status(&format!("Host: {host}\r\n")), 403, "{host}");
    }
    assert_eq!(status(""), 403);
}

#[test]
fn other_sites_may_read_only_if_they_are_allowed() {
    let allows = |served: &Served, method, origin: &str| {
        let response = served.ask(method, "info", &format!("Origin: {origin}\r\n"));
        assert!(response.status < 300);
        response.head.contains("access-control-allow-origin")
    };
    let (closed, open) = (serve(""), serve("--allow-origin https://viewer.example/"));
    for method in ["GET", "OPTIONS"] {
        assert!(!allows(&closed, method, "https://viewer.example"));
        assert!(allows(&open, method, "https://viewer.example"));
        assert!(!allows(&open, method, "https://other.example"));
    }
}

#[test]
fn a_malformed_request_gets_a_4xx_and_the_server_goes_on() {
    let served = serve("");
    let paths = "nothing ../../etc/passwd %2e%2e/x api/ api/span/ api/span/-1 api/span/99999999 api/waits/0?page=x \
                 api/mark/0 api/tiles api/tiles?keys= api/tiles?keys=1.2.3 api/tiles?keys=999999.0.0.0 \
                 api/tiles?keys=1.9.0.0 api/tiles?keys=1.0.64.0 api/tiles?keys=1.0.0.18446744073709551615 \
                 api/search?text=%ff api/range?start=5&end=1&lanes=0,1 api/range?start=0&end=9&lanes=3,2 \
                 api/range?start=-9223372036854775808&end=9&lanes=0,1 api/range?start=0&end=9&lanes=0,9999 \
                 api/calls/x api/calls/tree?metric=0 api/calls/source?file=/etc/passwd \
                 api/calls/spread?metric=0&whole=false&slots=4294967295.1 \
                 api/table/nope api/table/names?sort=99 api/table/names?offset=-1 slot_tile/1_0_0/0_9 \
                 slot_tile/x/0_9?full=true slot_tile/1_0_0/9_0?full=true slot_tile/1_0_0/5_5?full=true \
                 slot_tile/9_9_9/0_9?full=true summary_tile/1_0_0/0_9?full=true slot_meta_tile/1_0_-1/0_9?full=true \
                 summary_tile/1_0_-1/-9223372036854775808_9223372036854775807?full=false";
    for path in paths.split(' ') {
        assert_eq!(served.ask("GET", path, "").status / 100, 4, "{path}");
    }
    assert_eq!(served.ask("POST", "info", "Content-Length: 0\r\n").status, 405);
    assert_eq!(served.ask("GET", "info", &format!("X: {}\r\n", "x".repeat(1 << 20))).status / 100, 4);
    for noise in [&b"\x00\xff\xfe\r\n\r\n"[..], b"GET\r\n\r\n", b"GET / HTTP/1.1\r\nno colon\r\n\r\n"] {
        assert_eq!(served.send(noise).status, 400);
    }
    let idle: Vec<_> = (0..32).map(|_| std::net::TcpStream::connect(served.parts().0).unwrap()).collect();
    assert_eq!(served.ask("GET", "summary_tile/1_0_-1/-500_500?full=false", "").status, 200);
    drop(idle);
}

#[test]
fn over_ssh_it_prints_the_tunnel_and_starts_no_browser() {
    let mut view = command("view", &[&example()]);
    view.envs([
        ("SSH_CONNECTION", "192.0.2.1 50000 192.0.2.2 22"),
        ("USER", "ada"),
        ("BROWSER", "/nonexistent"),
    ]);
    let mut served = Served::start(&mut view);
    let mut tunnel = String::new();
    served.stdout.read_line(&mut tunnel).unwrap();
    let (host, port) = (served.parts().0, served.parts().0.split_once(':').unwrap().1);
    let own_name = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    assert_eq!(tunnel.replace('\'', ""), format!("ssh -N -L {port}:{host} ada@{own_name}"));
}

#[test]
fn the_browser_gets_the_token_in_a_private_file() {
    let scratch = tempfile::tempdir().unwrap();
    let (browser, seen) = (scratch.path().join("browser"), scratch.path().join("seen"));
    fs::write(
        &browser,
        "#!/bin/sh\ncd \"$TMPDIR\"; { stat -c %a \"$1\"; cat \"$1\"; } >part; mv part seen\n",
    )
    .unwrap();
    fs::set_permissions(&browser, fs::Permissions::from_mode(0o755)).unwrap();
    let served =
        Served::start(command("view", &[&example()]).env("BROWSER", &browser).env("TMPDIR", scratch.path()));
    wait_for(|| seen.exists());
    let seen = fs::read_to_string(seen).unwrap();
    assert!(seen.starts_with("600\n") && seen.contains(&served.url), "{seen}");
}

#[test]
fn a_busy_port_is_refused_with_advice() {
    let served = serve("");
    let port = served.parts().0.split_once(':').unwrap().1;
    run(&format!("serve --port {port}"), &[&example()]).fails_with(1, &[port, "--port 0"]);
}

#[test]
fn the_page_is_given_the_figures_of_the_tables() {
    let served = serve("-j1");
    let (overview, report) = (served.json("overview"), run("report --all", &[&example()]).ok().stdout);
    let sections: Vec<&str> =
        report.split("\n\n").filter(|section| !section.starts_with("Findings")).collect();
    let headings = overview["verdict"].as_array().unwrap().iter().map(|section| section["heading"].as_str());
    assert_eq!(Vec::from_iter(headings), Vec::from_iter(sections.iter().map(|text| text.lines().next())));
    assert_eq!(overview["findings"][0]["message"], table("findings", &example())[0].text("message"));
    assert_eq!(
        served.ask("GET", "api/table/names.csv", "").body,
        run("table names --format csv", &[&example()]).ok().stdout.as_bytes()
    );
    let (names, scene) = (table("names", &example()), served.json("scene"));
    let most = names.iter().map(|row| row.int("count")).max().unwrap();
    assert_eq!(served.json("table/names?sort=2&descending=true")["rows"][0][2], most);

    let stencils = names.iter().find(|row| row.text("name") == "stencil").unwrap();
    assert_eq!(served.json("search?text=STENCIL&deep=false")["total"], stencils.int("count"));

    let lanes = scene["lanes"].as_array().unwrap();
    for row in table("utilization", &example()).iter().filter(|row| !row.text("group").ends_with("Memory")) {
        let note = format!("{:.1}% busy", row.float("busy_percent"));
        let is_shown = lanes.iter().any(|lane| lane["name"] == row.text("group") && lane["note"] == note);
        assert!(is_shown || ["Channel", "Dependent Partitioning"].contains(&row.text("group")), "{row:?}");
    }
}
