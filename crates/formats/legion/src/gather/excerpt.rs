//! Copies items, with all that belongs to them, from one activity to another.

use super::activity::{Activity, Item, LoggedMessage, LoggedWait};

/// The rows of one item in a list that is sorted by item.
fn rows_of<T>(rows: &[T], item: u32, item_of: fn(&T) -> u32) -> &[T] {
    let from_item = &rows[rows.partition_point(|row| item_of(row) < item)..];
    &from_item[..from_item.iter().take_while(|row| item_of(row) == item).count()]
}

impl Activity {
    /// The items of `all` in their order, ready to be copied from.
    pub fn joined(all: Vec<Self>) -> Self {
        let mut joined = Self::default();
        for mut activity in all {
            activity.waits.sort_by_key(|wait| wait.item);
            (0..activity.items.len() as u32).for_each(|item| joined.copy_item(&activity, item, true));
        }
        joined
    }

    /// The waits must be sorted by item.
    pub fn waits_of(&self, item: u32) -> &[LoggedWait] {
        rows_of(&self.waits, item, |wait| wait.item)
    }

    pub fn messages_of(&self, item: u32) -> &[LoggedMessage] {
        rows_of(&self.messages, item, |message| message.item)
    }

    pub fn copy_item(&mut self, other: &Self, number: u32, with_waits: bool) {
        let (old, item) = (other.items[number as usize], self.items.len() as u32);
        let subject = self.subjects.number(other.subjects.values[old.subject as usize]);
        let place = self.places.number(other.places.values[old.place as usize]);
        self.items.push(Item { subject, place, ..old });
        self.origins.extend(other.origins.get(number as usize));
        self.messages
            .extend(other.messages_of(number).iter().map(|&message| LoggedMessage { item, ..message }));
        self.allocation_replies.extend(other.allocation_replies.binary_search(&number).ok().map(|_| item));
        if with_waits {
            self.waits.extend(other.waits_of(number).iter().map(|&wait| LoggedWait { item, ..wait }));
        }
    }
}
