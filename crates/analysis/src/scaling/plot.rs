//! Lines over the sizes, as SVG. Their colours are in the style sheet, so that they follow the light or dark scheme.

use std::io::{self, Write};

use crate::html::escaped;
use crate::units::{count, fitted_name};

const WIDTH: f64 = 460.0;
const HEIGHT: f64 = 290.0;

/// The edges of the area that the lines lie in.
const LEFT: f64 = 58.0;
const RIGHT: f64 = WIDTH - 18.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = HEIGHT - 42.0;

/// Sizes that span more than this factor get a logarithmic axis.
const WIDEST_LINEAR: f64 = 4.0;

/// The least distance between two sizes' labels.
const LABEL_WIDTH: f64 = 40.0;

/// An axis has about this many labelled steps.
const STEPS: f64 = 5.0;

/// How many characters of a line's name its key shows.
const KEY_WIDTH: usize = 64;

/// The style sheet has this many colours.
pub(super) const MOST_LINES: usize = 7;

pub(super) struct Line {
    pub name: String,
    /// There is one for each size.
    pub values: Vec<Option<f64>>,
    /// An ideal is dashed, and has no points.
    pub is_ideal: bool,
}

pub(super) struct Plot<'a> {
    pub title: &'a str,
    pub sizes: &'a [u32],
    pub lines: Vec<Line>,
    pub shown: fn(f64) -> String,
    /// Whether the values are in proportion to the sizes at best. Both axes are then alike, so the ideal is straight.
    pub follows_sizes: bool,
}

struct Axis {
    is_logarithmic: bool,
    /// The values at its two ends, and where those are drawn.
    values: [f64; 2],
    places: [f64; 2],
}

impl Axis {
    fn place(&self, value: f64) -> f64 {
        let [from, to, at] =
            [self.values[0], self.values[1], value].map(|it| if self.is_logarithmic { it.ln() } else { it });
        self.places[0] + (self.places[1] - self.places[0]) * (at - from) / (to - from)
    }
}

/// Round values from 0 to `most` or just beyond.
fn linear_ticks(most: f64) -> Vec<f64> {
    let most = if most > 0.0 { most } else { 1.0 };
    let power = 10f64.powf((most / STEPS).log10().floor());
    let step =
        power * [1.0, 2.0, 2.5, 5.0].into_iter().find(|step| step * power * STEPS >= most).unwrap_or(10.0);
    // Rounding errors must not add a step above a value that lies on one.
    (0..=(most / step - 1e-9).ceil() as u32).map(|at| f64::from(at) * step).collect()
}

/// Powers of two that enclose `least` and `most`.
fn logarithmic_ticks(least: f64, most: f64) -> Vec<f64> {
    let (first, last) = (least.log2().floor() as i32, most.log2().ceil() as i32);
    let step = (f64::from(last - first) / (STEPS + 2.0)).ceil().max(1.0) as usize;
    (first..last.max(first + 1) + step as i32).step_by(step).map(|power| 2f64.powi(power)).collect()
}

impl Plot<'_> {
    fn write_axes(&self, across: &Axis, up: &Axis, ticks: &[f64], out: &mut impl Write) -> io::Result<()> {
        for &tick in ticks {
            let (y, label) = (up.place(tick), (self.shown)(tick));
            write!(out, "<path class=\"grid\" d=\"M{LEFT} {y:.1}H{RIGHT}\"/>")?;
            write!(
                out,
                "<text x=\"{}\" y=\"{:.1}\" text-anchor=\"end\">{label}</text>",
                LEFT - 8.0,
                y + 4.0
            )?;
        }
        let mut last_label = f64::INFINITY;
        for &size in self.sizes.iter().rev() {
            let x = across.place(size.into());
            write!(out, "<path class=\"grid\" d=\"M{x:.1} {TOP}V{}\"/>", BOTTOM + 4.0)?;
            if last_label - x >= LABEL_WIDTH {
                last_label = x;
                write!(
                    out,
                    "<text x=\"{x:.1}\" y=\"{}\" text-anchor=\"middle\">{}</text>",
                    BOTTOM + 18.0,
                    count(size.into())
                )?;
            }
        }
        let scale = if across.is_logarithmic { " (logarithmic)" } else { "" };
        write!(
            out,
            "<text x=\"{}\" y=\"{}\" text-anchor=\"middle\">size{scale}</text>",
            (LEFT + RIGHT) / 2.0,
            HEIGHT - 6.0
        )
    }

    fn write_line(
        &self,
        line: &Line,
        class: &str,
        [across, up]: [&Axis; 2],
        out: &mut impl Write,
    ) -> io::Result<()> {
        let known = self.sizes.iter().zip(&line.values).filter_map(|(&size, &value)| Some((size, value?)));
        let points = Vec::from_iter(known.filter(|(_, value)| value.is_finite()));
        let place = |&(size, value): &(u32, f64)| (across.place(size.into()), up.place(value));
        let path = Vec::from_iter(points.iter().map(place).map(|(x, y)| format!("{x:.1},{y:.1}"))).join(" ");
        write!(out, "<g class=\"{class}\"><polyline points=\"{path}\"/>")?;
        for point in points.iter().filter(|_| !line.is_ideal) {
            let ((x, y), &(size, value)) = (place(point), point);
            let title =
                format!("{} at size {}: {}", escaped(&line.name), count(size.into()), (self.shown)(value));
            write!(out, "<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"4\"><title>{title}</title></circle>")?;
        }
        write!(out, "</g>")
    }

    /// There must be two sizes or more, in rising order.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let ends = [self.sizes[0], self.sizes[self.sizes.len() - 1]].map(f64::from);
        let across =
            Axis { is_logarithmic: ends[1] / ends[0] > WIDEST_LINEAR, values: ends, places: [LEFT, RIGHT] };
        let values = || {
            self.lines
                .iter()
                .flat_map(|line| line.values.iter().flatten().copied())
                .filter(|it| it.is_finite())
        };
        let (least, most) = (values().fold(f64::INFINITY, f64::min), values().fold(0.0, f64::max));
        let is_logarithmic = self.follows_sizes && across.is_logarithmic && least > 0.0 && least <= most;
        let ticks = if is_logarithmic { logarithmic_ticks(least, most) } else { linear_ticks(most) };
        let up = Axis { is_logarithmic, values: [ticks[0], ticks[ticks.len() - 1]], places: [BOTTOM, TOP] };

        let title = escaped(self.title);
        write!(out, "<figure><figcaption>{title}</figcaption>")?;
        write!(out, "<svg viewBox=\"0 0 {WIDTH} {HEIGHT}\" role=\"img\" aria-label=\"{title}\">")?;
        self.write_axes(&across, &up, &ticks, out)?;
        let class = |at: usize| {
            if self.lines[at].is_ideal { "ideal".to_owned() } else { format!("line{}", at % MOST_LINES) }
        };
        // The first line matters most, so it is drawn over the others.
        for (at, line) in self.lines.iter().enumerate().rev() {
            self.write_line(line, &class(at), [&across, &up], out)?;
        }
        write!(out, "</svg><ul>")?;
        for (at, line) in self.lines.iter().enumerate() {
            write!(out, "<li class=\"{}\">{}", class(at), escaped(&fitted_name(&line.name, KEY_WIDTH)))?;
        }
        writeln!(out, "</ul></figure>")
    }
}

#[test]
fn ticks_are_round_and_enclose_the_values() {
    assert_eq!(linear_ticks(2.0), [0.0, 0.5, 1.0, 1.5, 2.0]);
    assert_eq!(linear_ticks(1.1e9), [0.0, 2.5e8, 5e8, 7.5e8, 1e9, 1.25e9]);
    assert_eq!(logarithmic_ticks(0.9, 8.0), [0.5, 1.0, 2.0, 4.0, 8.0]);
    assert_eq!(logarithmic_ticks(1.0, 600.0), [1.0, 4.0, 16.0, 64.0, 256.0, 1024.0]);
}
