//! The one-page verdict for a terminal. A section appears only if the profile has its data.

mod data;
mod page;
mod time;

use perfloom_model::{Profile, TrackKind};

use crate::units::{counted, duration};
use crate::{Options, health, printable, summary};
use page::Page;

pub fn text(profile: &Profile, options: &Options) -> String {
    let mut page = Page::default();
    headline(profile, &mut page);
    time::by_name(profile, &mut page);
    time::utilization(profile, &mut page);
    time::critical_path(profile, &mut page);
    data::messages(profile, options, &mut page);
    data::copies(profile, &mut page);
    data::memories(profile, &mut page);
    losses(profile, &mut page);
    page.finish()
}

fn headline(profile: &Profile, page: &mut Page) {
    let hosts: Vec<_> =
        profile.shown_tracks().filter(|&track| profile.tracks.kind[track] == TrackKind::HOST).collect();
    let place = match hosts[..] {
        [] => String::new(),
        [host] => format!(" on {}", profile.track_name(host)),
        _ => format!(" on {}", counted(hosts.len() as u64, "host")),
    };
    let trim =
        profile.frame.window_ns.map(|(start, _)| format!(" from {} on", duration(start))).unwrap_or_default();
    page.heading(&format!(
        "{}: {}{trim}, {}{place}, {}",
        profile.frame.formats.join(" + "),
        duration(profile.duration()),
        counted(profile.ranks().len() as u64, "rank"),
        counted(summary::span_count(profile) as u64, "span"),
    ));
    if let Some(settings) = profile.facts_named("slow_settings").find_map(|(_, value)| value.as_text()) {
        page.line(&format!("The runtime ran with settings that slow it down: {settings}."));
    }
}

fn losses(profile: &Profile, page: &mut Page) {
    let kinds = health::by_kind(profile);
    if !kinds.is_empty() {
        page.heading("Health");
    }
    for kind in kinds {
        let description = printable(&profile.strings[kind.first.description]);
        page.line(&format!("{} x {}: {description}", kind.source(profile), kind.first.count));
    }
}
