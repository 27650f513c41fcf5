//! The details of the slices that stand for sampled stacks.

use foldhash::HashMap;
use perfloom_model::*;

use crate::manifest;

/// What our own exports say of their frames.
#[derive(Default)]
pub struct Frames {
    pub modules: HashMap<SpanId, StrId>,
    pub costs: Vec<FrameCost>,
}

/// What was measured while the frame `span` was the innermost.
pub struct FrameCost {
    pub span: SpanId,
    pub metric: MetricId,
    pub value: f64,
}

impl Frames {
    pub fn add(&mut self, builder: &mut Builder, span: SpanId, key: &str, value: Value) {
        match (value, value.as_f64()) {
            (Value::Text(module), _) if key == manifest::MODULE => {
                self.modules.insert(span, builder.intern(module));
            }
            (_, Some(cost)) if cost.is_finite() => {
                self.costs.push(FrameCost { span, metric: builder.named_metric(key, key), value: cost })
            }
            _ => {}
        }
    }
}
