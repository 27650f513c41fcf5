//! The long titles of copies, fills and instances. `$` is a line break.

use perfloom_model::*;

use crate::fields;

/// The id of an instance, as in `0x4000000000000001`.
pub fn instance_id(profile: &Profile, instance: SpanId) -> Option<&str> {
    profile.span_identifier(instance)?.as_text()
}

/// For example `fid:101:pressure:align=16`.
fn field(profile: &Profile, LayoutPart { id, name, alignment, .. }: LayoutPart) -> String {
    let mut text = format!("fid:{id}");
    if name != StrId::EMPTY {
        text += &format!(":{}", &profile.strings[name]);
    }
    if let Some(bytes) = alignment.get() {
        text += &format!(":align={bytes}");
    }
    text
}

pub fn instance(profile: &Profile, span: SpanId) -> String {
    let parts = |kind| profile.layout_of(span).filter(move |part| part.kind == kind);
    let field_space = match parts(LayoutPartKind::FIELD_SPACE).next() {
        Some(space) if space.name != StrId::EMPTY => profile.strings[space.name].to_owned(),
        Some(space) => format!("fspace:{}", space.id),
        None => "fspace:".to_owned(),
    };
    let index_spaces = profile.attributes_of(span).filter(|&(key, _)| key == "Index Space");
    let regions: Vec<String> = index_spaces
        .filter_map(|(_, space)| Some(format!("Region: {} x {field_space}", space.as_text()?)))
        .collect();
    let mut title = String::new();
    if !regions.is_empty() {
        let listed = parts(LayoutPartKind::FIELD).enumerate().map(|(position, part)| {
            let line_break = if position % 5 == 1 { "$" } else { "" };
            format!("{line_break}{}", field(profile, part))
        });
        let listed = listed.collect::<Vec<_>>().join(",");
        let order: String =
            parts(LayoutPartKind::ORDER).map(|part| format!("[{}]", &profile.strings[part.name])).collect();
        title = format!("{}$Fields: [{listed}]$Layout Order: {order} ", regions.join("$"));
    }
    let id = instance_id(profile, span).unwrap_or_default();
    format!("{title}$Inst: {id} $Size: {}", fields::size(profile.size_of(span).unwrap_or(0)))
}

fn requirement(moved: MovedField) -> String {
    let MovedField { source_field, destination_field, hops, .. } = moved;
    let (source, destination) = (moved.source_instance.get(), moved.destination_instance.get());
    if moved.is_indirect != 0 {
        let gather = source.map(|id| format!("Gather: src_indirect_inst={id:#x}, fid={source_field}"));
        let scatter =
            destination.map(|id| format!("Scatter: dst_indirect_inst={id:#x}, fid={destination_field}"));
        return gather.into_iter().chain(scatter).collect::<Vec<_>>().join(", ");
    }
    match (source, destination) {
        (Some(from), Some(to)) => format!(
            "src_inst={from:#x}, src_fid={source_field}, dst_inst={to:#x}, dst_fid={destination_field}, \
             num_hops={hops}"
        ),
        (None, Some(to)) => format!("dst_inst={to:#x}, fid={destination_field}"),
        (_, None) => String::new(),
    }
}

pub fn transfer(profile: &Profile, span: SpanId) -> String {
    let name = profile.span_name(span);
    let moved = profile.moved_fields_of(span).enumerate();
    let lines: Vec<String> = moved.map(|(at, moved)| format!("$req[{at}]: {}", requirement(moved))).collect();
    let Some(bytes) = profile.size_of(span).filter(|_| !lines.is_empty()) else { return name.to_owned() };
    let channel = profile.channel_of(profile.spans.track[span]);
    let is_fill = channel.is_some_and(|channel| channel.kind == ChannelKind::FILL);
    let size = if is_fill { String::new() } else { format!("size={}, ", fields::size(bytes)) };
    format!("{name}: {size}num reqs={}{}", lines.len(), lines.concat())
}
