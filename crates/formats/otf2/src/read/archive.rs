//! All that is known of an archive before its events are read. The threads that read them share it.

use foldhash::HashMap;
use perfloom_input::ReadOptions;
use perfloom_model::Detail;

use super::clock::Timer;
use super::communicators::Communicators;
use super::definitions::Definitions;
use super::processes::Processes;
use super::regions::Regions;
use crate::anchor::{Anchor, ArchivePaths};
use crate::extensions::OwnAttribute;
use crate::wire::Ref;

#[derive(Clone, Copy)]
pub enum AttributeKey<'a> {
    Own(OwnAttribute),
    Named(&'a str),
}

pub struct Archive<'a> {
    pub anchor: &'a Anchor,
    pub paths: &'a ArchivePaths,
    pub definitions: &'a Definitions,
    pub options: &'a ReadOptions,
    pub is_our_export: bool,
    /// `None` if the definitions do not say how long a tick is.
    pub timer: Option<Timer>,
    pub regions: Regions<'a>,
    pub processes: Processes<'a>,
    pub communicators: Communicators,
    pub attribute_keys: HashMap<Ref, AttributeKey<'a>>,
    /// Each source code location as `file:line`. It is empty unless details are wanted.
    pub places: HashMap<Ref, String>,
}

impl<'a> Archive<'a> {
    pub fn new(
        anchor: &'a Anchor,
        paths: &'a ArchivePaths,
        definitions: &'a Definitions,
        options: &'a ReadOptions,
    ) -> Self {
        let is_our_export = anchor.is_ours();
        let processes = Processes::new(definitions);
        let key_named = |name: &'a str| {
            let own = OwnAttribute::ALL.into_iter().find(|own| own.name() == name);
            own.map_or(AttributeKey::Named(name), AttributeKey::Own)
        };
        let attribute_names = definitions.attribute_names.iter();
        let places = definitions.source_code_locations.iter().filter(|_| options.detail == Detail::Full);
        Self {
            anchor,
            paths,
            definitions,
            options,
            is_our_export,
            timer: definitions
                .clock
                .and_then(|clock| Timer::new(clock.ticks_per_second, clock.global_offset)),
            regions: Regions::new(definitions, is_our_export),
            communicators: Communicators::new(definitions, &processes, is_our_export),
            processes,
            attribute_keys: attribute_names
                .map(|(&id, &name)| (id, key_named(definitions.text(name))))
                .collect(),
            places: places
                .map(|(&id, at)| (id, format!("{}:{}", definitions.text(at.file), at.line)))
                .collect(),
        }
    }

    pub fn wants_details(&self) -> bool {
        self.options.detail == Detail::Full
    }
}
