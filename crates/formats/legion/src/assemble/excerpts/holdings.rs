//! The records of some logs that grow with the run, each with a number by which it can be chosen.

use std::mem::take;

use perfloom_model::TrackId;
use serde::{Deserialize, Serialize};

use crate::assemble::channels::Piece;
use crate::assemble::run::Run;
use crate::assemble::tracks::Tracks;
use crate::gather::{Activity, Catalog, Events, Instance, Origin, Subject, Usage, WaitSite};

/// The first three become spans, in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    Item,
    Piece,
    Instance,
    EventRecord,
    Usage,
    WaitSite,
}

impl Kind {
    pub fn is_span(self) -> bool {
        self <= Self::Instance
    }
}

/// One record, by its position among those of its kind.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Unit {
    pub kind: Kind,
    pub position: u32,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Holdings {
    pub activity: Activity,
    pub pieces: Vec<Piece>,
    pub instances: Vec<Instance>,
    /// It has only the records.
    pub events: Events,
    pub usages: Vec<Usage>,
    /// Each has the event of its task, and the awaited one.
    pub wait_sites: Vec<((u64, u64), WaitSite)>,
}

impl Holdings {
    pub fn take_from(run: &mut Run, activities: Vec<Activity>) -> Self {
        let mut events = take(&mut run.events);
        run.events.instance_preconditions = take(&mut events.instance_preconditions);
        run.events.previous_instances = take(&mut events.previous_instances);
        Self {
            activity: Activity::joined(activities),
            pieces: take(&mut run.pieces),
            instances: take(&mut run.regions.instances),
            usages: take(&mut run.regions.usages),
            wait_sites: take(&mut events.wait_sites).into_iter().collect(),
            events,
        }
    }

    /// Returns the activity, which a run does not keep.
    pub fn add_to(mut self, run: &mut Run) -> Activity {
        run.pieces.extend(self.pieces);
        run.regions.instances.extend(self.instances);
        run.regions.usages.extend(self.usages);
        self.events.wait_sites.extend(self.wait_sites);
        run.events.absorb(self.events);
        self.activity
    }

    pub fn units(&self) -> impl Iterator<Item = Unit> + use<> {
        let counts = [
            (Kind::Item, self.activity.items.len()),
            (Kind::Piece, self.pieces.len()),
            (Kind::Instance, self.instances.len()),
            (Kind::EventRecord, self.events.records.len()),
            (Kind::Usage, self.usages.len()),
            (Kind::WaitSite, self.wait_sites.len()),
        ];
        counts
            .into_iter()
            .flat_map(|(kind, count)| (0..count as u32).map(move |position| Unit { kind, position }))
    }

    /// The event that names the unit, or else its task.
    pub fn event_of(&self, Unit { kind, position }: Unit) -> u64 {
        let position = position as usize;
        match kind {
            Kind::Item => self.activity.items[position].event,
            Kind::Piece => self.pieces[position].transfer.event,
            Kind::Instance => self.instances[position].event,
            Kind::EventRecord => self.events.records[position].event,
            Kind::Usage => self.usages[position].task,
            Kind::WaitSite => self.wait_sites[position].0.0,
        }
    }

    /// It is all zeros for what has none.
    pub fn origin_of(&self, Unit { kind, position }: Unit) -> Origin {
        let position = position as usize;
        match kind {
            Kind::Item => self.activity.origins.get(position).copied().unwrap_or_default(),
            Kind::Piece => self.pieces[position].transfer.origin,
            Kind::Instance => self.instances[position].origin,
            _ => Origin::default(),
        }
    }

    pub fn subject_of(&self, Unit { kind, position }: Unit) -> Option<Subject> {
        let Activity { subjects, items, .. } = &self.activity;
        (kind == Kind::Item).then(|| subjects.values[items[position as usize].subject as usize])
    }

    pub fn track_of(
        &self,
        Unit { kind, position }: Unit,
        tracks: &Tracks,
        catalog: &Catalog,
    ) -> Option<TrackId> {
        let (Activity { places, items, .. }, position) = (&self.activity, position as usize);
        match kind {
            Kind::Item => Some(tracks.processor(places.values[items[position].place as usize], catalog)),
            Kind::Piece => Some(tracks.channel(&self.pieces[position])),
            Kind::Instance => Some(tracks.memory(self.instances[position].memory, catalog)),
            _ => None,
        }
    }

    /// A copy of `units`, which are sorted. Only items that the receiver `owns` have their waits.
    pub fn excerpt(&self, units: &[Unit], owns: impl Fn(Unit) -> bool) -> Self {
        let mut excerpt = Self::default();
        for &unit in units {
            let position = unit.position as usize;
            match unit.kind {
                Kind::Item => excerpt.activity.copy_item(&self.activity, unit.position, owns(unit)),
                Kind::Piece => excerpt.pieces.push(self.pieces[position].clone()),
                Kind::Instance => excerpt.instances.push(self.instances[position]),
                Kind::EventRecord => excerpt.events.copy_record(&self.events, position),
                Kind::Usage => excerpt.usages.push(self.usages[position]),
                Kind::WaitSite => excerpt.wait_sites.push(self.wait_sites[position]),
            }
        }
        excerpt
    }
}
