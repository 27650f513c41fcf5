//! The plot on top of a panel, from 0 to 1.

use perfloom_analysis::view::{Cells, Group, Placer, TrackRows};
use perfloom_model::*;

use crate::schema::{Interval, UtilPoint};

pub enum Summary {
    Busy(Group),
    /// Each value holds until the next.
    Steps(Vec<(Nanos, f64)>),
}

impl Summary {
    pub fn of_group(profile: &Profile, group: Group) -> Self {
        if group.kind != TrackKind::MEMORY {
            return Self::Busy(group);
        }
        let (levels, room) = group.bytes_held(profile);
        Self::Steps(levels.into_iter().map(|(time, bytes)| (time, bytes / room.max(1.0))).collect())
    }

    /// A counter as a share of its peak, and that peak.
    pub fn of_counter(profile: &Profile, series: SeriesId) -> (Self, f64) {
        let Series { track, shape, .. } = profile.series.get(series);
        let (placer, points) = (Placer::of(profile, track), profile.points_of(series));
        let finite = points.clone().map(|point| point.value).filter(|value| value.is_finite());
        let peak = finite.fold(0.0, f64::max);
        let steps = points.clone().zip(points.clone().skip(1)).map(|(before, after)| {
            let value = shape.between(before, after, before.time + (after.time - before.time) / 2) / peak;
            (placer.at(before.time), if value.is_finite() { value } else { 0.0 })
        });
        (Self::Steps(steps.chain(points.last().map(|last| (placer.at(last.time), 0.0))).collect()), peak)
    }

    /// The means of equal parts of `tile`, at their centres. Points inside a flat stretch are left out.
    pub fn points(
        &self,
        profile: &Profile,
        rows: &[TrackRows],
        tile: Interval,
        is_full: bool,
    ) -> Vec<UtilPoint> {
        let length = i128::from(tile.stop - tile.start);
        let parts = length.min(if is_full { 4000 } else { 800 });
        let edges: Vec<Nanos> =
            (0..=parts).map(|part| tile.start + (length * part / parts) as Nanos).collect();
        let sums = match self {
            Self::Busy(group) => group.busy_time(profile, rows, &edges),
            Self::Steps(steps) => {
                let mut cells = Cells::new(&edges);
                let later = &steps[steps.partition_point(|step| step.0 <= tile.start).saturating_sub(1)..];
                for pair in later.windows(2).take_while(|pair| pair[0].0 < tile.stop) {
                    cells.add(pair[0].0, pair[1].0, pair[0].1);
                }
                cells.sums()
            }
        };
        let mean = |(part, sum): (&[Nanos], f64)| (sum / (part[1] - part[0]) as f64).clamp(0.0, 1.0) as f32;
        let means: Vec<f32> = edges.windows(2).zip(sums).map(mean).collect();
        let is_flat =
            |at: usize| at > 0 && means[at - 1] == means[at] && means.get(at + 1) == Some(&means[at]);
        let point = |at: usize| UtilPoint { time: edges[at].midpoint(edges[at + 1]), util: means[at] };
        (0..means.len()).filter(|&at| !is_flat(at)).map(point).collect()
    }
}
