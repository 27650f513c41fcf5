//! The TSV and JSON files of Legion Prof's old viewer, which people's scripts read.

mod items;
mod names;
mod titles;
mod tsv;
mod utilization;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use perfloom_analysis::inert;
use perfloom_format_legion::Operation;
use perfloom_model::*;
use rayon::prelude::*;

use crate::fields;
use crate::slot::{self, Slot};
use items::Listed;
use tsv::table;

const TRACK_LIST: &str = "legion_prof_processor.tsv";
const OPERATION_LIST: &str = "legion_prof_ops.tsv";
const GROUP_LIST: &str = "json/utils.json";
const SCALE: &str = "json/scale.json";
const CRITICAL_PATH: &str = "json/critical_path.json";

/// If `directory` holds legacy files: whether [`write`] made a path within it.
pub fn own_files(directory: &Path) -> Option<impl Fn(&Path) -> bool + use<>> {
    if !directory.join(TRACK_LIST).is_file() || !directory.join("tsv").is_dir() {
        return None;
    }
    let fixed = ["tsv", "json", TRACK_LIST, OPERATION_LIST, GROUP_LIST, SCALE, CRITICAL_PATH];
    let mut own: HashSet<PathBuf> = fixed.into_iter().map(PathBuf::from).collect();
    let tracks = csv::ReaderBuilder::new().delimiter(b'\t').from_path(directory.join(TRACK_LIST)).ok()?;
    own.extend(
        tracks.into_records().map_while(Result::ok).filter_map(|track| track.get(2).map(PathBuf::from)),
    );

    let groups = fs::read(directory.join(GROUP_LIST)).unwrap_or_default();
    let groups: BTreeMap<String, Vec<String>> = serde_json::from_slice(&groups).unwrap_or_default();
    for group in groups.values().flatten() {
        own.insert(format!("tsv/{group}_util.tsv").into());
        // A run of one node has these too, though the list leaves them out.
        own.extend(group.split_once(' ').map(|(_, name)| format!("tsv/all {name}_util.tsv").into()));
    }
    Some(move |path: &Path| own.contains(path))
}

/// Fills the empty `directory` with all but `index.html`. `operations` are those of the profile's
/// Legion logs, if it came from any.
pub fn write(profile: &Profile, operations: &[Operation], directory: &Path) -> io::Result<()> {
    ["tsv", "json"].into_iter().try_for_each(|name| fs::create_dir(directory.join(name)))?;
    let slots = slot::slots(profile);
    let used: Vec<&Slot> = slots.iter().filter(|slot| !slot.rows.is_empty()).collect();
    let mut listed: Vec<Listed> = (used.iter().zip(names::of_slots(profile, &used)))
        .map(|(slot, names)| {
            let levels = slot.rows.len().max(if slot.track(profile).kind.executes() { 1 } else { 3 });
            Listed { slot, names, levels }
        })
        .collect();
    listed.sort_by_key(|listed| listed.names.order);

    let mut list = table(&directory.join(TRACK_LIST), "full_text text tsv levels")?;
    for Listed { names, levels, .. } in &listed {
        list.write_record([&*inert(&names.full), &inert(&names.short), &names.file, &levels.to_string()])?;
    }
    list.flush()?;
    let allocations = items::Allocations::of(profile);
    listed.par_iter().try_for_each(|listed| items::write(profile, &allocations, listed, directory))?;
    write_operations(profile, &listed, operations, directory)?;

    let groups = utilization::write(profile, &slots, directory)?;
    fs::write(directory.join(GROUP_LIST), serde_json::to_vec(&groups)?)?;
    let end = (profile.duration() as f64 * 1.01 / 100.0).ceil() / 10.0;
    let max_level = 1 + listed.iter().map(|listed| listed.levels + 1).sum::<usize>();
    let scale = format!(r#"{{"start":0.0,"end":{end:.1},"stats_levels":4,"max_level":{max_level}}}"#);
    fs::write(directory.join(SCALE), scale)?;
    fs::write(directory.join(CRITICAL_PATH), "[]")
}

fn write_operations(
    profile: &Profile,
    listed: &[Listed],
    logged: &[Operation],
    directory: &Path,
) -> io::Result<()> {
    let mut lines: BTreeMap<u64, [String; 5]> = BTreeMap::new();
    for Operation { id, parent, description, provenance } in logged {
        let parent =
            parent.filter(|&parent| parent != 0).map(|parent| parent.to_string()).unwrap_or_default();
        lines.insert(*id, [parent, description.clone(), String::new(), String::new(), provenance.clone()]);
    }
    for Listed { slot, names, .. } in listed {
        for (row, spans) in slot.rows.iter().enumerate() {
            for &span in spans.iter().filter(|&&span| profile.span_role(span) != Role::KERNEL) {
                let Some(id) = fields::operation(profile, span, "Task ID") else { continue };
                let [parent, description, place, level, _] = lines.entry(id).or_default();
                if let Some(known) = fields::operation(profile, span, "Operation").filter(|&known| known != 0)
                {
                    *parent = known.to_string();
                }
                *description = fields::title(profile, span).into_owned();
                (*place, *level) = (names.full.clone(), (row + 2).to_string());
            }
        }
    }
    let mut out = table(&directory.join(OPERATION_LIST), "op_id parent_id desc proc level provenance")?;
    for (id, cells) in lines {
        out.write_field(id.to_string())?;
        out.write_record(cells.iter().map(|cell| inert(cell).into_owned()))?;
    }
    out.flush()
}
