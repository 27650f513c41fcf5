//! The details of spans and marks in a one-file page.

use std::ops::Range;

use perfloom_analysis::units::count;
use perfloom_analysis::view::Describer;
use perfloom_model::SpanId;

use super::lines::{Portion, fill, line};
use crate::Viewer;
use crate::details::WAITS_PER_PAGE;

/// The page works out from an id which line holds its details.
pub const ITEMS_PER_LINE: usize = 512;

enum Job {
    Marks(Range<usize>),
    Spans(Range<usize>),
    /// A later page of one span's waits.
    Waits(SpanId, usize),
}

pub struct Details<'a> {
    viewer: &'a Viewer,
    lines: String,
    lacking: Vec<Job>,
}

fn in_lines(items: usize) -> impl Iterator<Item = Range<usize>> {
    (0..items).step_by(ITEMS_PER_LINE).map(move |first| first..items.min(first + ITEMS_PER_LINE))
}

impl<'a> Details<'a> {
    pub fn new(viewer: &'a Viewer) -> Self {
        let profile = &viewer.run.profile;
        let marks = in_lines(profile.marks.len()).map(Job::Marks);
        let spans = in_lines(profile.spans.len()).map(Job::Spans);
        let waits = viewer.later_wait_pages().into_iter().map(|(span, page)| Job::Waits(span, page));
        Self { viewer, lines: String::new(), lacking: marks.chain(spans).chain(waits).collect() }
    }
}

impl Portion for Details<'_> {
    fn grow(&mut self, limit: usize) {
        let viewer = self.viewer;
        // This is worked out once and in parallel, which must not start within the parallel work below.
        viewer.call_waits();
        let name = |kind, items: &Range<usize>| format!("{kind}/{}", items.start / ITEMS_PER_LINE);
        let describer = || Describer::new(&viewer.run.profile);
        let made = fill(&mut self.lines, limit, &self.lacking, describer, |describer, job| match job {
            Job::Marks(marks) => (line(&name("mark", marks), &viewer.mark_details(marks.clone())), ()),
            Job::Spans(spans) => {
                (line(&name("span", spans), &viewer.span_details(describer, spans.clone())), ())
            }
            Job::Waits(span, page) => {
                (line(&format!("waits/{}.{page}", span.0), &viewer.wait_page(describer, *span, *page)), ())
            }
        });
        self.lacking.drain(..made.len());
    }

    fn lines(&self) -> &str {
        &self.lines
    }

    fn omissions(&self) -> Vec<String> {
        let profile = &self.viewer.run.profile;
        let items = |job: &Job| match job {
            Job::Marks(items) | Job::Spans(items) => items.len(),
            Job::Waits(..) => 0,
        };
        let lacking: usize = self.lacking.iter().map(items).sum();
        let [number, all] = [lacking, profile.spans.len() + profile.marks.len()].map(|it| count(it as u64));
        match (lacking, self.lacking.len()) {
            (0, 0) => Vec::new(),
            (0, _) => {
                vec![format!("Of some spans, only the first {WAITS_PER_PAGE} waits have their details.")]
            }
            _ => vec![format!("The details of {number} of {all} items are left out.")],
        }
    }
}
