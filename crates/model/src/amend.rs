//! Additions to a finished profile, for what is known only when several have been merged.

use foldhash::HashMap;

use crate::*;

impl Profile {
    /// Adds edges, each with the text of its note.
    pub fn add_edges(&mut self, edges: &[(Edge, String)]) {
        if edges.is_empty() {
            return;
        }
        let (mut notes, mut positions) = (Vec::new(), HashMap::default());
        let first = self.strings.len();
        let mut all: Vec<Edge> = self.edges.rows().collect();
        all.extend(edges.iter().map(|(edge, note)| {
            let position = *positions.entry(note).or_insert_with(|| {
                notes.push(note.as_str());
                notes.len() - 1
            });
            Edge { note: StrId::new(first + position), ..*edge }
        }));
        self.strings.append(notes.into_iter());
        all.sort_by_key(|edge| (edge.target, edge.wait));
        let mut draft = EdgeDraft::default();
        all.into_iter().for_each(|edge| _ = draft.push(edge));
        self.edges = draft.finish();
    }

    pub fn add_messages(&mut self, messages: &[Message]) {
        let mut all: Vec<Message> = self.messages.rows().chain(messages.iter().copied()).collect();
        all.sort_by_key(|message| message.span);
        let mut draft = MessageDraft::default();
        all.into_iter().for_each(|message| _ = draft.push(message));
        self.messages = draft.finish();
    }

    /// Adds a `health` row for each source that has `defect` at all.
    pub fn add_losses<'a>(&mut self, defect: Defect, counts: impl Iterator<Item = (&'a str, u64)>) {
        let counts: Vec<(&str, u64)> = counts.filter(|(_, count)| *count > 0).collect();
        if counts.is_empty() {
            return;
        }
        let texts = [defect.kind, defect.description].into_iter().chain(counts.iter().map(|row| row.0));
        let first = self.strings.append(texts);
        let (kind, description) = (StrId::new(first), StrId::new(first + 1));
        let sources = ids(first + 2..first + 2 + counts.len());
        let new = sources.zip(counts).map(|(source, (_, count))| Loss { kind, count, source, description });
        let mut draft = HealthDraft::default();
        self.health.rows().chain(new).for_each(|loss| _ = draft.push(loss));
        self.health = draft.finish();
    }
}
