//! A profile that lies in parts on the ranks of a [`Team`].
//!
//! Every rank has the tables that name things: strings, tracks, labels, the call tree, health. Of the
//! tables that grow with the run, each has the rows of a stretch of tracks, in the order of the ranks.

use crate::*;

/// Calls `$with!` on the tables that are divided, as `field: Draft;`.
macro_rules! divided_tables {
    ($with:ident) => {
        $with! {
            spans: SpanDraft;
            waits: WaitDraft;
            launches: LaunchDraft;
            sizes: SizeDraft;
            messages: MessageDraft;
            edges: EdgeDraft;
            attributes: AttributeDraft;
            series: SeriesDraft;
            points: PointDraft;
            marks: MarkDraft;
            costs: CostDraft;
            samples: SampleDraft;
        }
    };
}

impl Profile {
    pub fn empty() -> Self {
        Builder::default().finish()
    }

    /// These names with the divided tables of `rows`, which must use their ids.
    pub fn with_rows_of(self, rows: Self) -> Self {
        macro_rules! taken {
            ($($field:ident: $draft:ident;)*) => { Self { $($field: rows.$field,)* ..self } };
        }
        divided_tables!(taken)
    }

    /// What this rank adds to each table of the whole. Ids count in the whole, so it is only for writing.
    pub(crate) fn contribution(&self, team: &Team) -> Self {
        let [spans, waits, series] =
            [self.spans.len(), self.waits.len(), self.series.len()].map(|rows| team.offset(rows as u64).0);
        if team.is_first() {
            return self.clone();
        }
        let mut own = Self::empty().with_rows_of(self.clone());
        if spans + waits + series == 0 {
            return own;
        }
        fn moved<I: Id>(rows: usize, by: u64) -> Vec<Maybe<I>> {
            ids::<I>(by as usize..by as usize + rows).map(Maybe::from).collect()
        }
        let map = Remap {
            spans: moved(self.spans.len(), spans),
            waits: moved(self.waits.len(), waits),
            series: moved(self.series.len(), series),
            strings: moved(self.strings.len(), 0),
            clocks: moved(self.clocks.len(), 0),
            tracks: moved(self.tracks.len(), 0),
            labels: moved(self.labels.len(), 0),
            scopes: moved(self.scopes.len(), 0),
            contexts: moved(self.contexts.len(), 0),
            metrics: moved(self.metrics.len(), 0),
        };
        macro_rules! renumber {
            ($($field:ident: $draft:ident;)*) => {
                $(let mut draft = $draft::default();
                self.$field.rows().filter_map(|row| row.remap(&map)).for_each(|row| _ = draft.push(row));
                own.$field = draft.finish();)*
            };
        }
        divided_tables!(renumber);
        own
    }
}

impl Frame {
    /// Joins the frames of two parts that were narrowed apart. Each ends its window with its own rows.
    pub fn join(mut self, later: Self) -> Self {
        self.window_ns = self.window_ns.max(later.window_ns);
        for note in later.notes {
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
        self
    }
}
