//! A profile that lies in parts on the ranks of a [`Team`].
//!
//! Every rank has the tables that name things: strings, tracks, labels, the call tree, health. Of the
//! tables that grow with the run, each has the rows of a stretch of tracks, in the order of the ranks.

use crate::merge::{Filter, Merged};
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

    /// Only the divided tables, with the ids that `map` gives.
    fn renumbered_rows(&self, map: &Remap) -> Self {
        let mut rows = Self::empty();
        macro_rules! renumber {
            ($($field:ident: $draft:ident;)*) => {
                $(let mut draft = $draft::default();
                self.$field.rows().filter_map(|row| row.remap(map)).for_each(|row| _ = draft.push(row));
                rows.$field = draft.finish();)*
            };
        }
        divided_tables!(renumber);
        rows
    }

    /// Makes parts of profiles that the ranks read apart, and that have no call tree yet. The names are
    /// joined as [`merge`] joins them, and the first rank gets them in a builder to which it may add.
    /// Each rank gets its rows, and the way to give others the ids of the joined names.
    pub fn join_names(self, team: &Team) -> (Option<Builder>, Self, Remap) {
        fn absorbed(profiles: &[&Profile]) -> (Builder, Remap) {
            let (mut merged, mut last) = (Merged::default(), Remap::default());
            merged.builder.frame = profiles[0].frame.clone();
            for profile in profiles {
                last = merged.absorb(profile, &Filter::everything(profile));
            }
            (merged.builder, last)
        }
        let own = self.clone().with_rows_of(Self::empty());
        let all = team.combine(own.clone(), |earlier, later| absorbed(&[&earlier, &later]).0.finish());
        let map = Remap {
            clocks: moved(own.clocks.len(), team.offset(own.clocks.len() as u64).0),
            tracks: moved(own.tracks.len(), team.offset(own.tracks.len() as u64).0),
            spans: moved(self.spans.len(), 0),
            waits: moved(self.waits.len(), 0),
            series: moved(self.series.len(), 0),
            ..absorbed(&[&all, &own]).1
        };
        (team.is_first().then(|| absorbed(&[&all]).0), self.renumbered_rows(&map), map)
    }

    /// What this rank adds to each table of the whole. Ids count in the whole, so it is only for writing.
    pub(crate) fn contribution(&self, team: &Team) -> Self {
        let [spans, waits, series] =
            [self.spans.len(), self.waits.len(), self.series.len()].map(|rows| team.offset(rows as u64).0);
        if team.is_first() {
            return self.clone();
        }
        if spans + waits + series == 0 {
            return Self::empty().with_rows_of(self.clone());
        }
        self.renumbered_rows(&Remap {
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
        })
    }
}

fn moved<I: Id>(rows: usize, by: u64) -> Vec<Maybe<I>> {
    ids::<I>(by as usize..by as usize + rows).map(Maybe::from).collect()
}

impl Remap {
    /// For a sample that has no context yet.
    pub fn sample(&self, sample: Sample) -> Option<Sample> {
        sample.remap(self)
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
