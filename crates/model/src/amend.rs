//! Changes to a finished profile, for what is known only once it has been read or merged.

use crate::builder::Builder;
use crate::codes::Role;
use crate::copy::{Destination, Filter};
use crate::health::{Defect, Losses};
use crate::ids::{ContextId, Id, Maybe, StrId, TooManyRows};
use crate::profile::Profile;
use crate::strings::NewStrings;
use crate::table::{Draft, Table};
use crate::tables::{Context, Edge, Loss, Message, MessageDraft, Source};

/// Adds rows to a table that nothing refers to, and keeps it sorted.
pub(crate) fn add_rows<T: Table<Id = usize>>(table: &mut T, rows: Vec<T::Row>) -> Result<(), TooManyRows> {
    if rows.is_empty() {
        return Ok(());
    }
    TooManyRows::check(T::NAME, (table.row_count() + rows.len()) as u64)?;
    let mut draft = T::Draft::default();
    for row in (0..table.row_count()).map(|index| table.row(index)).chain(rows) {
        draft.add(row);
    }
    draft.sort();
    *table = draft.finish();
    Ok(())
}

impl Profile {
    /// Adds edges, each with the text of its note.
    pub fn add_edges(&mut self, edges: &[(Edge, String)]) -> Result<(), TooManyRows> {
        let mut texts = NewStrings::after(&self.strings);
        let rows = edges.iter().map(|(edge, note)| Edge { note: texts.add(note), ..*edge }).collect();
        texts.append_to(&mut self.strings)?;
        add_rows(&mut self.edges, rows)
    }

    pub fn add_messages(&mut self, messages: Vec<Message>) -> Result<(), TooManyRows> {
        add_rows(&mut self.messages, messages)
    }

    /// Replaces the messages. They may be in any order.
    pub fn set_messages(&mut self, mut messages: MessageDraft) -> Result<(), TooManyRows> {
        TooManyRows::check("messages", messages.len() as u64)?;
        messages.sort();
        self.messages = messages.finish();
        Ok(())
    }

    /// Adds messages, each with the name of its communicator.
    pub fn add_mpi_messages(&mut self, messages: &[(Message, &str)]) -> Result<(), TooManyRows> {
        let mut texts = NewStrings::after(&self.strings);
        let rows = messages
            .iter()
            .map(|(message, name)| Message { communicator: texts.add(name), ..*message })
            .collect();
        texts.append_to(&mut self.strings)?;
        add_rows(&mut self.messages, rows)
    }

    /// Gives each message of unknown size that of the transfer which sent it, if a transfer did.
    pub fn size_messages_by_source(&mut self) {
        let size_of = |message: Message| {
            let transfer = message.source.get().filter(|&source| self.span_role(source) == Role::TRANSFER);
            Maybe::from(message.bytes.get().or_else(|| self.size_of(transfer?)))
        };
        self.messages.bytes = self.messages.rows().map(size_of).collect();
    }

    /// Adds a `health` row for each source that has `defect` at all.
    pub fn add_losses<'a>(
        &mut self,
        defect: Defect,
        counts: impl Iterator<Item = (&'a str, u64)>,
    ) -> Result<(), TooManyRows> {
        let mut texts = NewStrings::after(&self.strings);
        let rows = counts.filter(|&(_, count)| count > 0).map(|(source, count)| Loss {
            kind: texts.add(defect.kind),
            description: texts.add(defect.description),
            source: texts.add(source),
            count,
        });
        add_rows(&mut self.health, rows.collect())?;
        texts.append_to(&mut self.strings)
    }

    /// Adds a `health` row for each defect of each source.
    pub fn report(&mut self, sources: &[(String, Losses)]) -> Result<(), TooManyRows> {
        let (mut texts, mut rows) = (NewStrings::after(&self.strings), Vec::new());
        for (source, losses) in sources {
            rows.extend(losses.rows(source, |text| texts.add(text)));
        }
        add_rows(&mut self.health, rows)?;
        texts.append_to(&mut self.strings)
    }

    /// Replaces the table of sources. Each is a file that scopes name, and where it was found.
    pub fn set_sources(&mut self, found: &[(StrId, String)]) -> Result<(), TooManyRows> {
        let mut texts = NewStrings::after(&self.strings);
        self.sources =
            found.iter().map(|(file, path)| Source { file: *file, path: texts.add(path) }).collect();
        texts.append_to(&mut self.strings)
    }

    /// The same profile with another call tree, and the new id of each context. `add_context` gets each
    /// context's old id, and the context with its new parent and scope. It adds what takes its place.
    pub fn rebuild_call_tree(
        &self,
        mut add_context: impl FnMut(&mut Builder, ContextId, Context) -> ContextId,
    ) -> Result<(Profile, Vec<ContextId>), TooManyRows> {
        let mut destination = Destination::default();
        destination.builder.frame = self.frame.clone();
        let map = destination.copy_with(self, &Filter::everything(self), &mut add_context);
        let mut builder = destination.builder;
        builder.check_row_counts()?;
        let positions = builder.sort_call_tree();
        let new_ids = self.contexts.ids().filter_map(|old| Some(positions[map.get(old)?.index()])).collect();
        Ok((builder.finish()?, new_ids))
    }
}
