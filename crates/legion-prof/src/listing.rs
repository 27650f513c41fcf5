//! The panels and slots of a presentation as a flat list, for outputs that have no tree.

use foldhash::HashMap;

use crate::Presentation;
use crate::schema::{Entry, EntryId};

pub struct Listed {
    /// The short names from the node down.
    pub path: Vec<String>,
    pub long_name: String,
    /// A position in the list.
    pub parent: Option<usize>,
    /// A position in the presentation's slots, unless this is a panel.
    pub slot: Option<usize>,
}

impl Presentation {
    /// All entries but the root and the summaries. Parents precede their children.
    pub(crate) fn listing(&self) -> Vec<Listed> {
        let mut list = Vec::new();
        self.list_below(&self.info.entry_info, &[], None, &mut list);
        list
    }

    fn list_below(&self, panel: &Entry, id: &[i64], parent: Option<usize>, list: &mut Vec<Listed>) {
        let Entry::Panel { slots: children, .. } = panel else { return };
        for (index, child) in (0..).zip(children) {
            let (Entry::Panel { short_name, long_name, .. } | Entry::Slot { short_name, long_name, .. }) =
                child
            else {
                continue;
            };
            let id: EntryId = [id, &[index]].concat();
            let mut path = parent.map(|parent| list[parent].path.clone()).unwrap_or_default();
            path.push(short_name.clone());
            let slot = self.slot_entries.get(&id).copied();
            list.push(Listed { path, long_name: long_name.clone(), parent, slot });
            self.list_below(child, &id, Some(list.len() - 1), list);
        }
    }
}

/// Hands out each name once. A name that was taken gets a number.
#[derive(Default)]
pub struct UniqueNames(HashMap<String, u64>);

impl UniqueNames {
    pub fn take(&mut self, wish: String) -> String {
        let uses = self.0.entry(wish.clone()).or_default();
        *uses += 1;
        match *uses {
            1 => wish,
            number => self.take(format!("{wish}_{number}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_numbered_name_is_taken_too() {
        let mut names = UniqueNames::default();
        let taken = ["a", "a_2", "a", "a", "a_3"].map(|wish| names.take(wish.to_owned()));
        assert_eq!(taken, ["a", "a_2", "a_2_2", "a_3", "a_3_2"]);
    }
}
