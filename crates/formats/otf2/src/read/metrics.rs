//! Turns the metric records of one location into the points of counters.

use foldhash::HashMap;
use perfloom_model::{Logged, Losses, Shape};

use super::definitions::{Definitions, MetricMember};
use crate::defects;
use crate::wire::Ref;
use crate::wire::codes::{base, metric_mode, metric_scope, value_type};
use crate::wire::fields::Fields;

/// Score-P's unit for a plain count.
const NO_UNIT: &str = "#";

/// What a counter describes.
#[derive(Clone, Copy)]
pub enum Subject {
    /// The location that recorded it.
    Recorder,
    Location(u64),
    /// The recorder's process, or something around it such as its host.
    Process,
}

pub struct Curve<'a> {
    pub name: &'a str,
    pub unit: &'a str,
    pub shape: Shape,
    pub subject: Subject,
    pub times: Vec<Logged>,
    pub values: Vec<f64>,
    scale: f64,
    /// Whether the trace gives only each change, which is added up here.
    is_given_as_changes: bool,
}

impl<'a> Curve<'a> {
    fn new(definitions: &'a Definitions, member: &MetricMember, subject: Subject) -> Self {
        let stated_shape = match member.mode {
            metric_mode::ACCUMULATED_START => Some(Shape::TOTAL),
            metric_mode::ABSOLUTE_POINT | metric_mode::ACCUMULATED_POINT => Some(Shape::SAMPLED),
            metric_mode::ABSOLUTE_LAST => Some(Shape::RATE),
            metric_mode::ABSOLUTE_NEXT => Some(Shape::LEVEL),
            _ => None,
        };
        let radix: f64 = if member.base == base::BINARY { 2.0 } else { 10.0 };
        Self {
            name: definitions.text(member.name),
            unit: Some(definitions.text(member.unit)).filter(|&unit| unit != NO_UNIT).unwrap_or(""),
            shape: stated_shape.unwrap_or(Shape::TOTAL),
            subject,
            times: Vec::new(),
            values: Vec::new(),
            scale: radix.powf(member.exponent as f64),
            is_given_as_changes: stated_shape.is_none(),
        }
    }

    fn add(&mut self, time: Logged, stated: f64) {
        let before = self.values.last().filter(|_| self.is_given_as_changes);
        let value = before.unwrap_or(&0.0) + stated * self.scale;
        // Tracers log a reading that failed as not a number.
        if value.is_finite() {
            self.times.push(time);
            self.values.push(value);
        }
    }
}

#[derive(Default)]
pub struct Metrics<'a> {
    /// In the order in which they were first recorded.
    pub curves: Vec<Curve<'a>>,
    /// The positions in `curves` of the members of each metric, or `None` if it is not defined.
    of_metric: HashMap<Ref, Option<std::ops::Range<usize>>>,
}

fn curves_of(definitions: &Definitions, metric: Ref) -> Option<Vec<Curve<'_>>> {
    let instance = definitions.metric_instances.get(&metric);
    let subject = match instance {
        None => Subject::Recorder,
        Some(instance) if instance.scope_type == metric_scope::LOCATION => Subject::Location(instance.scope),
        Some(_) => Subject::Process,
    };
    let members = definitions.metric_classes.get(&instance.map_or(metric, |instance| instance.class))?;
    members
        .iter()
        .map(|id| Some(Curve::new(definitions, definitions.metric_members.get(id)?, subject)))
        .collect()
}

impl<'a> Metrics<'a> {
    /// `values` are the fields of the record after its metric.
    pub fn record(
        &mut self,
        definitions: &'a Definitions,
        metric: Ref,
        time: Logged,
        mut values: Fields,
        losses: &mut Losses,
    ) -> Option<()> {
        let positions = self.of_metric.entry(metric).or_insert_with(|| {
            let first = self.curves.len();
            self.curves.extend(curves_of(definitions, metric)?);
            Some(first..self.curves.len())
        });
        let Some(positions) = positions.clone() else {
            losses.add(defects::UNDEFINED_REFERENCE, 1, || format!("metric {metric}"));
            return Some(());
        };
        let count = values.u8()?;
        for curve in self.curves[positions].iter_mut().take(count.into()) {
            // Whatever its type, a value is stored as a compressed integer with the same bits.
            let (value_type, bits) = (values.u8()?, values.u64()?);
            let value = match value_type {
                value_type::UINT64 => bits as f64,
                value_type::INT64 => bits.cast_signed() as f64,
                value_type::DOUBLE => f64::from_bits(bits),
                _ => return None,
            };
            curve.add(time, value);
        }
        Some(())
    }
}
