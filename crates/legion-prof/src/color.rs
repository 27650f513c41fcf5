//! Colours that follow from a name alone, so that they are the same in every run.

use perfloom_model::{Profile, SpanId, TrackKind};
use perfloom_recording_codec::stable_hash;

use crate::schema::Color;

pub const MERGED: Color = [0x80, 0x80, 0x80, 0xff];

pub fn of_span(profile: &Profile, span: SpanId) -> Color {
    let hue = (stable_hash(profile.span_name(span).as_bytes()) % 360) as f32 / 60.0;
    let channel = |offset: f32| {
        let turn = (offset + hue) % 6.0;
        (235.0 - 175.0 * turn.min(4.0 - turn).clamp(0.0, 1.0)) as u8
    };
    [channel(5.0), channel(3.0), channel(1.0), 0xff]
}

/// `color` over white, blended in linear light.
pub fn faded([red, green, blue, alpha]: Color, opacity: f32) -> Color {
    let blend = |channel: u8| {
        let light = (f32::from(channel) / 255.0).powf(2.2) * opacity + (1.0 - opacity);
        (light.powf(1.0 / 2.2) * 255.0).round() as u8
    };
    [blend(red), blend(green), blend(blue), alpha]
}

/// The colours that Legion's users know the utilization plots by.
pub fn of_summary(group: &str, kind: TrackKind) -> Color {
    let rgb: u32 = match (group, kind) {
        ("CPU", _) | (_, TrackKind::THREAD | TrackKind::JOB) => 0x4682b4,
        ("Utility" | "ZeroCopy Memory", _) => 0xdc143c,
        ("Python", _) => 0xb8860b,
        ("Framebuffer Memory", _) => 0x0000ff,
        ("Registered Memory", _) => 0x8b008b,
        (_, TrackKind::GPU_STREAM | TrackKind::MEMORY) => 0x6b8e23,
        _ => 0xff4500,
    };
    (rgb << 8 | 0xff).to_be_bytes()
}
