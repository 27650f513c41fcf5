//! Time per span name, in the layout of Legion Prof's `statistics`.

use std::io::{self, Write};

use perfloom_model::{Profile, Role, StrId};
use perfloom_team::Team;

use crate::names::{Sums, Totals, ranked};
use crate::printable;

const SECTIONS: [(&str, &[Role]); 3] = [
    ("Task", &[Role::WORK, Role::BYSTANDER, Role::KERNEL]),
    ("Runtime", &[Role::RUNTIME, Role::RUNTIME_CALL, Role::MPI_CALL, Role::PROFILER]),
    ("Mapper", &[Role::MAPPER_CALL]),
];

const RULE: &str = "  -------------------------";

fn microseconds(nanoseconds: f64) -> String {
    match nanoseconds / 1e3 {
        value if value >= 1e6 => format!("{value:.3e} us"),
        value => format!("{value:.3} us"),
    }
}

/// The totals of each label, by falling self time.
pub struct Statistics(Vec<Totals>);

impl Statistics {
    /// Of a profile that may lie in parts on the ranks of `team`, whose first gets the result.
    pub fn of(part: &Profile, team: &Team) -> Option<Self> {
        let all = team.reduce(Sums::by_label(part), |mut all, later| {
            all.iter_mut().zip(&later).for_each(|(sums, &later)| sums.add(later));
            all
        })?;
        Some(Self(ranked(part.labels.ids().zip(all))))
    }

    pub fn write(&self, profile: &Profile, out: &mut impl Write) -> io::Result<()> {
        SECTIONS.into_iter().try_for_each(|(section, roles)| {
            writeln!(out, "\n{RULE}\n  {section} Statistics\n{RULE}")?;
            let mut listed = self.0.iter().filter(|group| roles.contains(&profile.labels.role[group.label]));
            listed.try_for_each(|group| write_group(profile, group, out))
        })
    }
}

fn write_group(profile: &Profile, group: &Totals, out: &mut impl Write) -> io::Result<()> {
    let label = profile.labels.get(group.label);
    let heading = &profile.strings[if label.heading == StrId::EMPTY { label.name } else { label.heading }];
    // Scripts match Legion Prof's layout, in which this one heading stands a column further in.
    let indent = if label.role == Role::PROFILER { 7 } else { 6 };
    writeln!(out, "\n{:indent$}{}", "", printable(heading))?;

    let (total, running) = (group.total as f64, group.self_time as f64);
    let share = if group.total == 0 { 100.0 } else { 100.0 * running / total };
    let lines = [
        ("Invocations", group.count.to_string()),
        ("Total time", microseconds(total)),
        ("Running time", format!("{} ({share:.2}%)", microseconds(running))),
        ("Average time", microseconds(group.mean())),
        ("Std Dev", microseconds(group.standard_deviation())),
        ("Min time", microseconds(group.min as f64)),
        ("Max time", microseconds(group.max as f64)),
    ];
    lines.iter().try_for_each(|(name, value)| writeln!(out, "          {name}: {value}"))
}
