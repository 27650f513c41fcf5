use std::collections::HashMap;
use std::fs;
use std::process::Command;

use crate::programs::Scratch;
use crate::support::*;

fn avail(scratch: &Scratch, flags: &str) -> Command {
    let mut avail = command(&format!("avail {flags}"), &[]);
    avail.current_dir(scratch.directory.path()).env("HOME", scratch.directory.path());
    avail
}

/// Each setting's short name, with its value and source.
fn values(avail: &mut Command) -> HashMap<String, (String, String)> {
    let listed = rows(&Outcome::of(avail.args(["--csv", "--advanced", "--source"])).ok().stdout, b',');
    let entry = |row: &Row| {
        (
            row.text("ENVIRONMENT VARIABLE")["PERFLOOM_".len()..].to_owned(),
            (row.text("VALUE").into(), row.text("SOURCE").into()),
        )
    };
    listed.iter().map(entry).collect()
}

#[test]
fn later_sources_win_and_say_so() {
    let scratch = Scratch::new();
    fs::write(
        scratch.path(".perfloom.cfg"),
        "verbose 1\nCONFIG_FILE = more.json\n--perfloom-trace-delay = 1\nTRACE_DURATION=1\n",
    )
    .unwrap();
    fs::write(
        scratch.path("more.json"),
        r#"{"settings": {"PERFLOOM_VERBOSE": 2, "CONFIG_FILE": ".perfloom.cfg"}}"#,
    )
    .unwrap();
    let mut command = avail(&scratch, "--set trace_duration=3");
    let values = values(command.env("PERFLOOM_TRACE_DELAY", "2").env("PERFLOOM_TRACE_DURATION", "2"));
    let shown = ["ENABLED", "VERBOSE", "TRACE_DELAY", "TRACE_DURATION"]
        .map(|name| format!("{} {}", values[name].0, values[name].1.rsplit('/').next().unwrap()));
    assert_eq!(shown, ["true default", "2 more.json:1", "2 environment", "3 command line"]);

    let with = |name: &str| self::values(avail(&scratch, "").env(name, "1").env("PERFLOOM_TRACE_DELAY", "2"));
    assert_eq!(
        (
            with("PERFLOOM_SUPPRESS_CONFIG")["VERBOSE"].0.as_str(),
            with("PERFLOOM_SUPPRESS_PARSING")["TRACE_DELAY"].0.as_str()
        ),
        ("0", "1")
    );
}

#[test]
fn the_text_syntax_has_none_of_upstreams_faults() {
    let scratch = Scratch::new();
    let config = "\u{feff}$A = \"tw\"\r$AB = \"${A}o\"\r\n$A = three\r\nPERFLOOM_OUTPUT_PATH = my runs/$AB-${A}x#1 # a comment\r\n\r\n\
                  PERFLOOM_USE_NVTX = OFF # for now\r\nPERFLOOM_OUTPUT_PREFIX = $env:WHO$env{WHO}";
    fs::write(scratch.path("c"), config).unwrap();
    let values = values(avail(&scratch, "--config c").env("WHO", "zo\u{eb}"));
    let shown = ["OUTPUT_PATH", "USE_NVTX", "OUTPUT_PREFIX"].map(|name| values[name].0.as_str());
    assert_eq!(shown, ["my runs/two-threex#1", "false", "zo\u{eb}$env{WHO}"]);
}

#[test]
fn mistakes_name_the_file_the_line_and_the_nearest() {
    let scratch = Scratch::new();
    for (text, words) in [
        ("\nPERFLOOM_OUTPT_PATH = x", &["c:2", "PERFLOOM_OUTPUT_PATH"][..]),
        ("ROCPROFSYS_USE_ROCM = 1\ntrace_dleay = 1", &["c:2", "PERFLOOM_TRACE_DELAY"]),
        ("PERFLOOM_ENABLED =", &["c:1", "true or false"]),
        ("PERFLOOM_TRACE_DELAY = soon", &["c:1", "a number"]),
        ("PERFLOOM_STAMP_CLOCK = monotonik", &["c:1", "nearest is monotonic"]),
        ("PERFLOOM_OUTPUT_PATH = $NOWHERE", &["c:1", "$NOWHERE is not defined"]),
        ("PERFLOOM_STAMP_DIR = x", &["c:1", "environment"]),
        ("CONFIG_FILE = absent.cfg", &["c:1", "absent.cfg"]),
        (
            "{\"perfloom\": {\"settings\": {\n\"PERFLOOM_VERBOS\": {\"value\": 1}}}}",
            &["c:2", "PERFLOOM_VERBOSE"],
        ),
        (
            "<a><settings>\n\n<PERFLOOM_VERBOSE><value>x</value></PERFLOOM_VERBOSE></settings></a>",
            &["c:3", "whole number"],
        ),
        ("{\n\"settings\": ", &["c:2", "JSON"]),
        (&"<a>".repeat(100_000), &["nest"]),
    ] {
        fs::write(scratch.path("c"), text).unwrap();
        Outcome::of(&mut avail(&scratch, "--config c")).fails_with(1, words);
    }
    Outcome::of(avail(&scratch, "").env("PERFLOOM_CONFIG_FILE", "typo.cfg")).fails_with(1, &["typo.cfg"]);
    Outcome::of(command("record true", &[]).env("PERFLOOM_ENABLD", "0"))
        .fails_with(1, &["environment", "PERFLOOM_ENABLED"]);
    assert!(
        Outcome::of(avail(&scratch, "--set strict_config=0").env("PERFLOOM_ENABLD", "0"))
            .ok()
            .stderr
            .contains("PERFLOOM_ENABLED")
    );
    Outcome::of(avail(&scratch, "").env("PERFLOOM_ROOT", "/opt")).ok();
    run("record --process-freq fast true", &[]).fails_with(2, &["PROCESS_SAMPLING_FREQ"]);
}

#[test]
fn real_rocprof_sys_configs_apply_what_is_shared_and_list_the_rest_once() {
    let Some(folder) = corpus("rocprof-sys") else { return };
    let expected: serde_json::Map<_, _> =
        serde_json::from_str(&read(&folder.join("configs.expected.json"))).unwrap();
    let scratch = Scratch::new();
    for (file, content) in expected {
        let load = || {
            let mut command = avail(&scratch, "");
            command.env("PERFLOOM_CONFIG_FILE", folder.join(&file));
            command
        };
        let (ours, said) = (values(&mut load()), Outcome::of(&mut load()).stderr);
        assert_eq!(said.lines().count(), 1, "{said}");
        let ignored: Vec<&str> = said.trim().rsplit(": ").next().unwrap().split(", ").collect();
        for (name, value) in content["settings"].as_object().unwrap() {
            let name = name.split_once('_').unwrap().1;
            let value = value.as_str().unwrap().replace("OFF", "false").replace("ON", "true");
            match ours.get(name) {
                Some(ours) => assert!(ours.0 == value || name == "CONFIG_FILE", "{file} {name}"),
                None => {
                    assert_eq!(ignored.iter().filter(|ignored| **ignored == name).count(), 1, "{file} {name}")
                }
            }
        }
    }
}

#[test]
fn each_generated_format_reads_back_and_pins_only_what_was_set() {
    let scratch = Scratch::new();
    let set = [
        ("OUTPUT_PATH", " a \"b\" #c $D <e>&/%tag%"),
        ("PROCESS_SAMPLING_FREQ", "12.5"),
        ("STAMP_CLOCK", "monotonic"),
        ("ENABLED", "true"),
    ];
    for flags in ["-G made/c -F txt json xml", "-G made/c -F txt json xml --all --advanced --force"] {
        Outcome::of(
            avail(&scratch, flags).envs(set.map(|(name, value)| (format!("PERFLOOM_{name}"), value))),
        )
        .ok();
        for ending in ["cfg", "json", "xml"] {
            let mut read_back = values(&mut avail(&scratch, &format!("--config made/c.{ending}")));
            read_back.retain(|_, (_, source)| source != "default");
            let read_back: HashMap<&str, &str> =
                read_back.iter().map(|(name, (value, _))| (name.as_str(), value.as_str())).collect();
            assert_eq!(read_back, set.into(), "{ending}");
            assert_eq!(
                read(&scratch.path(&format!("made/c.{ending}"))).contains("Seconds to record for"),
                flags.contains("--all")
            );
        }
    }
    Outcome::of(&mut avail(&scratch, "-G made/c.json")).fails_with(1, &["c.json", "--force"]);
    Outcome::of(&mut avail(&scratch, "-G only.json --expand-keys -t app")).ok();
    assert!(
        read(&scratch.path("only.json")).contains("perfloom-app-output")
            && !scratch.path("only.cfg").exists()
    );
}

#[test]
fn filters_and_layouts() {
    let scratch = Scratch::new();
    let listed = |flags: &str| Outcome::of(&mut avail(&scratch, flags)).ok().stdout;
    let names = |flags: &str| {
        listed(&format!("--csv {flags}"))
            .lines()
            .skip(1)
            .map(|line| line.split(',').next().unwrap().replace("PERFLOOM_", ""))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(names("-r TRACE"), "TRACE TRACE_DELAY TRACE_DURATION");
    assert_eq!(names("-i trace_d -r ~delay"), "TRACE_DURATION");
    assert_eq!(names("-r ~_"), "");
    assert_eq!(
        names("-r ~T ~U"),
        "CONFIG_FILE ENABLED PROFILE PROCESS_SAMPLING_FREQ SAMPLER PRELOAD SAMPLING_BLOCKED SAMPLING_DELAY SAMPLING_FREQ VERBOSE"
    );
    assert_eq!(names("kokkos"), names("-R ^kok"));
    assert_eq!(names("-c settings::nvtx kokkos --alphabetical"), "USE_KOKKOSP USE_NVTX");
    assert_eq!(
        (names("-r CLOCK"), names("--advanced true -r CLOCK"), names("--advanced=no -r CLOCK")),
        ("".into(), "STAMP_CLOCK".into(), "".into())
    );
    assert_eq!(names("-C -s -r rss"), "memory");
    assert!(
        !listed("-H -A").contains("false")
            && listed("-H").contains("cycles")
            && listed("--list-categories").contains("hw_counters::CPU\n")
    );
    assert!(listed("-a").lines().filter(|line| line.contains("DESCRIPTION")).count() == 3);
    assert!(
        listed("-a -W 70").lines().all(|line| line.len() <= 80)
            && listed("-d -w 10").contains("| PERFLOO... |")
    );
    assert_eq!(
        listed("-M -b -p ENAB"),
        "| ENVIRONMENT VARIABLE |\n|----------------------|\n| PERFLOOM_**ENAB**LED |\n"
    );
    assert_eq!(
        listed("--csv-separator ; -v -p --monochrome ENAB"),
        "ENVIRONMENT VARIABLE;VALUE;DATA TYPE\nPERFLOOM_[ENAB]LED;true;bool\n"
    );
    assert!(listed("--list-keys --expand-keys -t app --csv").contains("%tag%,app,"));
    assert!(listed("-O t.txt").is_empty() && read(&scratch.path("t.txt")) == listed(""));
    Outcome::of(&mut avail(&scratch, "-c gpu")).fails_with(2, &["--list-categories"]);
}

/// With `UPDATE_DOCS=1` it rewrites the page's tables instead.
#[test]
fn the_manual_lists_the_registry() {
    let path = project("docs/settings.md");
    for table in [perfloom_settings::manual::settings_table(), perfloom_settings::manual::keys_table()] {
        let mut page = read(&path);
        let start = page.find(table.lines().next().unwrap()).unwrap();
        let end = page[start..].find("\n\n").map_or(page.len(), |length| start + length + 1);
        if std::env::var("UPDATE_DOCS").is_ok() {
            page.replace_range(start..end, &table);
            fs::write(&path, page).unwrap();
        } else {
            assert_eq!(page[start..end], table, "run this test with UPDATE_DOCS=1");
        }
    }
}
