//! The names of columns: `[<group>.]<metric>[:<statistic>][.[<rank>,<thread>]][ (I)| (E)]`.

use crate::identity::ThreadId;

const STATISTICS: [&str; 6] = ["Sum", "Mean", "StdDev", "CfVar", "Min", "Max"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Inclusive,
    Exclusive,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Column {
    /// The metric's name, with its group if it has one.
    pub metric: String,
    /// The statistic is empty if the column has none.
    pub statistic: &'static str,
    pub thread: Option<ThreadId>,
    /// `None` for values that are not summed over the tree.
    pub side: Option<Side>,
}

impl Column {
    /// `None` for the companions that some statistics need.
    pub fn parse(name: &str) -> Option<Self> {
        let sides = [(" (I)", Side::Inclusive), (" (E)", Side::Exclusive)];
        let (name, side) = sides
            .iter()
            .find_map(|&(end, side)| Some((name.strip_suffix(end)?, Some(side))))
            .unwrap_or((name, None));
        let numbered = || {
            let (name, numbers) = name.strip_suffix(']')?.rsplit_once(".[")?;
            let (rank, thread) = numbers.split_once(',').unwrap_or((numbers, "0"));
            let thread = ThreadId { rank: rank.parse().ok()?, number: thread.parse().ok()? };
            Some((name, Some(thread)))
        };
        let (name, thread) = numbered().unwrap_or((name, None));
        let with_statistic = STATISTICS
            .into_iter()
            .find_map(|statistic| Some((name.strip_suffix(statistic)?.strip_suffix(':')?, statistic)));
        let (metric, statistic) = with_statistic.unwrap_or((name, ""));
        (!metric.ends_with(":num-src") && !metric.ends_with(":accum2")).then(|| Self {
            metric: metric.to_owned(),
            statistic,
            thread,
            side,
        })
    }

    /// Columns of means and deviations hold the sum, from which the viewer works them out.
    pub fn holds_sum(&self) -> bool {
        !matches!(self.statistic, "Min" | "Max")
    }
}

#[test]
fn a_name_comes_apart() {
    let column = |metric: &str, statistic, thread, side| {
        Some(Column { metric: metric.to_owned(), statistic, thread, side })
    };
    assert_eq!(
        Column::parse("2.GKER:COUNT:Sum (I)"),
        column("2.GKER:COUNT", "Sum", None, Some(Side::Inclusive))
    );
    assert_eq!(
        Column::parse("REALTIME (sec).[3,1]"),
        column("REALTIME (sec)", "", Some(ThreadId { rank: 3, number: 1 }), None)
    );
    assert_eq!(Column::parse("cycles:Mean:num-src (E)"), None);
}
