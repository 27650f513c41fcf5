//! Builders for the two kinds of struct that the database's columns hold.

use std::sync::Arc;

use arrow_array::builder::{Int64Builder, LargeStringBuilder, UInt64Builder};
use arrow_array::{ArrayRef, StructArray};
use arrow_buffer::{NullBuffer, NullBufferBuilder};
use arrow_schema::Field;

use crate::schema::Interval;

fn structs(members: Vec<(&str, ArrayRef)>, nulls: Option<NullBuffer>) -> ArrayRef {
    let fields =
        members.iter().map(|(name, array)| Field::new(*name, array.data_type().clone(), true)).collect();
    Arc::new(StructArray::new(fields, members.into_iter().map(|(_, array)| array).collect(), nulls))
}

#[derive(Default)]
pub struct Intervals([Int64Builder; 3]);

impl Intervals {
    pub fn push(&mut self, interval: Option<Interval>) {
        let cells = interval.map(|Interval { start, stop }| [start, stop, stop - start]);
        for (member, builder) in self.0.iter_mut().enumerate() {
            builder.append_option(cells.map(|cells| cells[member]));
        }
    }

    pub fn finish(&mut self) -> ArrayRef {
        let arrays = self.0.each_mut().map(|builder| Arc::new(builder.finish()) as ArrayRef);
        let nulls = arrays[0].logical_nulls();
        structs(["start", "stop", "duration"].into_iter().zip(arrays).collect(), nulls)
    }
}

/// The item that a link leads to.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub uid: u64,
    pub lifetime: Interval,
    pub slug: &'a str,
}

pub struct Links {
    uids: UInt64Builder,
    titles: LargeStringBuilder,
    lifetimes: Intervals,
    slugs: LargeStringBuilder,
    present: NullBufferBuilder,
}

impl Links {
    pub fn new() -> Self {
        let (uids, titles, lifetimes, slugs) = Default::default();
        Self { uids, titles, lifetimes, slugs, present: NullBufferBuilder::new(0) }
    }

    /// Without a title, the link itself is null.
    pub fn push(&mut self, title: Option<&str>, target: Option<Target>) {
        self.present.append(title.is_some());
        self.titles.append_option(title);
        self.uids.append_option(target.map(|target| target.uid));
        self.lifetimes.push(target.map(|target| target.lifetime));
        self.slugs.append_option(target.map(|target| target.slug));
    }

    pub fn finish(&mut self) -> ArrayRef {
        let members: Vec<(&str, ArrayRef)> = vec![
            ("item_uid", Arc::new(self.uids.finish())),
            ("title", Arc::new(self.titles.finish())),
            ("interval", self.lifetimes.finish()),
            ("entry_slug", Arc::new(self.slugs.finish())),
        ];
        structs(members, self.present.finish())
    }
}
