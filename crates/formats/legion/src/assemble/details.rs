//! The details of each item, as attributes. What follows from times and edges is not repeated here.
//!
//! Any other span that is looked up here must be asked for in `excerpts/needs.rs`.

use foldhash::HashMap;
use perfloom_model::*;

use super::channels::Piece;
use super::labels::{mapper_name, mapper_processor};
use super::layouts;
use super::run::Run;
use crate::gather::{Side, Subject, TransferKind, TransferRow, Usage};

/// Reads spans from `run`, and writes attributes, strings and the details of waits to `builder`.
pub fn add(run: &Run, builder: &mut Builder) {
    let tasks =
        ids(0..run.first_piece).filter(|&span| matches!(run.subject(span), Some(Subject::Task { .. })));
    let tasks = tasks.map(|span: SpanId| (run.origins[span.index()].op, span)).collect();
    let mut writer = Writer { run, builder, tasks, operations: HashMap::default(), keys: HashMap::default() };

    let mut calling_tasks: HashMap<SpanId, SpanId> = HashMap::default();
    calling_tasks.extend(run.calls.with_tasks().iter().map(|it| (it.call, it.task)));
    for span in ids::<SpanId>(0..run.first_piece).filter(|&span| run.is_own(span)) {
        if let Some(subject) = run.subject(span) {
            let task = if subject.is_call() { calling_tasks.get(&span).copied() } else { None };
            writer.processor_item(span, subject, task);
        }
    }
    writer.usages();
    writer.wait_sites(&calling_tasks);
    for (span, piece) in
        ids(run.first_piece..run.first_instance).zip(&run.pieces).filter(|&(span, _)| run.is_own(span))
    {
        writer.transfer(span, piece);
    }
    let is_own = |instance: &usize| run.is_own(SpanId::new(run.first_instance + instance));
    for instance in (0..run.regions.instances.len()).filter(is_own) {
        writer.instance(instance);
    }
}

/// The text of an operation, and of its provenance, interned once.
struct OperationText {
    title: StrId,
    provenance: Vec<StrId>,
}

struct Writer<'a> {
    run: &'a Run,
    builder: &'a mut Builder,
    /// The span of each task, by its operation.
    tasks: HashMap<u64, SpanId>,
    operations: HashMap<u64, OperationText>,
    keys: HashMap<&'static str, StrId>,
}

impl Writer<'_> {
    fn key(&mut self, key: &'static str) -> StrId {
        *self.keys.entry(key).or_insert_with(|| self.builder.intern(key))
    }

    fn put(&mut self, span: SpanId, key: &'static str, value: Value) {
        let key = self.key(key);
        self.builder.attribute(span, key, value);
    }

    /// Adds the attribute that tells `span` from the others of its label. It must be the span's first.
    fn identify(&mut self, span: SpanId, key: &'static str, value: Value) {
        let key = self.key(key);
        let label = self.run.builder.spans.label[span.index()];
        self.builder.labels.id_key[label.index()] = key;
        self.builder.attribute(span, key, value);
    }

    fn text(&mut self, span: SpanId, key: &'static str, text: &str) {
        self.put(span, key, Value::Text(text));
    }

    fn operation_text(&mut self, op: u64) -> &OperationText {
        let Self { run, builder, tasks, operations, .. } = self;
        operations.entry(op).or_insert_with(|| {
            let catalog = &run.catalog;
            let task = tasks.get(&op).and_then(|&span| run.subject(span));
            let kind = catalog
                .operations
                .get(&op)
                .and_then(|operation| catalog.operation_kinds.get(&operation.kind));
            let title = match (task, catalog.index_launches.get(&op), kind) {
                (Some(Subject::Task { task, variant }), ..) => {
                    match (catalog.task(task), catalog.variants.get(&(task, variant))) {
                        (Some(task), Some(variant)) if task != variant => {
                            format!("{task} [{variant}] <{op}>")
                        }
                        (task, variant) => {
                            format!("{} <{op}>", task.or(variant.map(String::as_str)).unwrap_or("Task"))
                        }
                    }
                }
                (_, Some(&task), _) => format!("Task {}<{op}>", catalog.task(task).unwrap_or_default()),
                (.., Some(kind)) => format!("{kind} Operation<{op}>"),
                _ => op.to_string(),
            };
            let provenance = catalog.provenance_of(op).map(layouts::provenance).unwrap_or_default();
            OperationText {
                title: builder.intern(&title),
                provenance: provenance.iter().map(|line| builder.intern(line)).collect(),
            }
        })
    }

    fn operation(&mut self, span: SpanId, key: &'static str, op: u64) {
        if op == 0 {
            return;
        }
        let key = self.key(key);
        let text = self.operation_text(op).title;
        let link = self.tasks.get(&op).copied();
        let kind = if link.is_some() { ValueKind::LINK } else { ValueKind::TEXT };
        self.builder.attributes.push(Attribute { span, key, kind, number: op, text, link: link.into() });
    }

    fn provenance(&mut self, span: SpanId, op: u64) {
        let key = self.key("Provenance");
        for text in self.operation_text(op).provenance.clone() {
            self.builder.attributes.push(Attribute { span, key, text, ..Attribute::default() });
        }
    }

    fn processor_item(&mut self, span: SpanId, subject: Subject, calling_task: Option<SpanId>) {
        let (run, op) = (self.run, self.run.origins[span.index()].op);
        if let Subject::Task { .. } | Subject::Kernel { .. } = subject {
            self.identify(span, "Task ID", Value::Unsigned(op));
            self.operation(span, "Operation", run.catalog.parent_of(op));
            self.operation(span, "Index Launch", run.catalog.index_launch_of(op));
            return self.provenance(span, op);
        }
        self.operation(span, "Operation", calling_task.map_or(op, |task| run.origins[task.index()].op));
        if let Subject::MapperCall { mapper, processor, .. } = subject {
            self.operation(span, "Mapped Operation", op);
            if let Some(title) = mapper_processor(processor, &run.catalog) {
                self.text(span, "Mapper", &mapper_name(mapper, processor, &run.catalog));
                self.text(span, "Mapper Processor", &title);
            }
        }
    }

    /// A link to an instance, followed by a line with the fields that were used.
    fn instance_use(
        &mut self,
        span: SpanId,
        role: &str,
        instance: u64,
        space: u64,
        privilege: &str,
        fields: &[u32],
    ) {
        let (run, regions) = (self.run, &self.run.regions);
        let position = run.instance_named(instance);
        let id =
            position.map_or("(not in the logs)".to_owned(), |at| format!("{:#x}", regions.instances[at].id));
        let mut caption = format!("{role}Instance {id}");
        let access = layouts::access(regions, instance, space, fields.len()).unwrap_or_default();
        for word in [access.as_str(), privilege].into_iter().filter(|word| !word.is_empty()) {
            caption.push(' ');
            caption.push_str(word);
        }
        let instance_span = position.map(|at| SpanId::new(run.first_instance + at));
        self.put(span, "Instances", Value::Link(&caption, instance_span));
        let field_names = layouts::fields(regions, instance, fields.iter().copied());
        self.text(span, "Instances", &format!("Fields: {field_names}"));
    }

    fn usages(&mut self) {
        let run = self.run;
        let user = |usage: &Usage| self.tasks.get(&usage.op).copied().or_else(|| run.index.find(usage.task));
        let mut usages: Vec<(SpanId, &Usage)> = run
            .regions
            .usages
            .iter()
            .filter_map(|usage| Some((user(usage).filter(|&span| run.is_own(span))?, usage)))
            .collect();
        let requirement =
            |&(span, usage): &(SpanId, &Usage)| (span, usage.op, usage.requirement.max(-1) as u32);
        let access = |&(_, usage): &(SpanId, &Usage)| (usage.instance, usage.space, usage.privilege);
        usages.sort_by_key(|pair @ (_, usage)| (requirement(pair), access(pair), usage.field));
        for of_requirement in usages.chunk_by(|a, b| requirement(a) == requirement(b)) {
            let (span, first) = of_requirement[0];
            match first.requirement {
                ..0 => self.text(span, "Instances", "No Requirement (Futures)"),
                index => self.text(span, "Instances", &format!("Requirement {index}")),
            }
            for of_access in of_requirement.chunk_by(|a, b| access(a) == access(b)) {
                let (instance, space, privilege) = access(&of_access[0]);
                let fields: Vec<u32> = of_access.iter().map(|(_, usage)| usage.field).collect();
                let privilege = privilege.map(layouts::privilege).unwrap_or_default();
                self.instance_use(span, "", instance, space, &privilege, &fields);
            }
        }
    }

    fn wait_sites(&mut self, calling_tasks: &HashMap<SpanId, SpanId>) {
        let (run, catalog) = (self.run, &self.run.catalog);
        let mut interned = HashMap::default();
        for (wait, &(span, event)) in run.awaited.iter().enumerate() {
            let task = calling_tasks.get(&span).copied().unwrap_or(span);
            let Some(&site) = run.events.wait_sites.get(&(run.index.events[task.index()], event)) else {
                continue;
            };
            let [provenance, backtrace] = *interned.entry(site).or_insert_with(|| {
                let provenance = catalog
                    .provenances
                    .get(&site.provenance)
                    .map(|text| layouts::provenance(text).join("\n"));
                let backtrace = catalog.backtraces.get(&site.backtrace).map(|text| without_colours(text));
                [provenance, backtrace].map(|text| self.builder.intern(&text.unwrap_or_default()))
            });
            self.builder.waits.provenance[wait] = provenance;
            self.builder.waits.backtrace[wait] = backtrace;
        }
    }

    fn transfer(&mut self, span: SpanId, piece: &Piece) {
        let (regions, transfer) = (&self.run.regions, &piece.transfer);
        if let Some(domain) = layouts::launch_domain(regions, transfer.domain) {
            self.text(span, "Launch Domain", &domain);
        }
        if transfer.reduction != 0 {
            self.put(span, "Reduction Operator", Value::Unsigned(transfer.reduction.into()));
        }
        self.moved_fields(span, piece);
        let instances = |row: &TransferRow| (row.source.instance, row.destination.instance, row.indirect);
        let mut first = 0;
        for rows in piece.rows.chunk_by(|a, b| instances(a) == instances(b)) {
            match rows.len() {
                1 => self.text(span, "Instances", &format!("Requirement {first}")),
                count => self.text(span, "Instances", &format!("Requirements {first}-{}", first + count - 1)),
            }
            first += rows.len();
            let (source_role, destination_role) = if rows[0].indirect {
                ("Source Indirection: ", "Destination Indirection: ")
            } else {
                ("Source: ", "Destination: ")
            };
            let sides: [(_, SideOf); 2] =
                [(source_role, |row| row.source), (destination_role, |row| row.destination)];
            for (role, side) in sides.into_iter().filter(|(_, side)| side(&rows[0]).instance != 0) {
                let Side { instance, space, .. } = side(&rows[0]);
                let fields: Vec<u32> = rows.iter().map(|row| side(row).field).collect();
                let space = if space == 0 { transfer.domain } else { space };
                self.instance_use(span, role, instance, space, "", &fields);
            }
            if transfer.kind == TransferKind::Copy && !rows[0].indirect {
                if layouts::is_transpose(regions, rows[0].source.instance, rows[0].destination.instance) {
                    self.text(
                        span,
                        "Instances",
                        "Transpose: the two instances order their dimensions differently",
                    );
                }
                self.text(span, "Instances", &format!("Number of Hops: {}", rows[0].hops));
            }
        }
        self.operation(span, "Operation", transfer.origin.op);
        self.provenance(span, transfer.origin.op);
    }

    fn moved_fields(&mut self, span: SpanId, piece: &Piece) {
        let run = self.run;
        let instance_id = |side: Side| {
            let id =
                || run.instance_named(side.instance).map_or(0, |position| run.regions.instances[position].id);
            Maybe::from((side.instance != 0).then(id))
        };
        for row in &piece.rows {
            self.builder.moved_fields.push(MovedField {
                span,
                source_instance: instance_id(row.source),
                source_field: row.source.field,
                destination_instance: instance_id(row.destination),
                destination_field: row.destination.field,
                hops: row.hops,
                is_indirect: row.indirect.into(),
            });
        }
    }

    fn layout_part(&mut self, part: LayoutPart, name: Option<&String>) {
        let name = self.builder.intern(name.map_or("", String::as_str));
        self.builder.layout_parts.push(LayoutPart { name, ..part });
    }

    fn instance(&mut self, position: usize) {
        let (run, regions) = (self.run, &self.run.regions);
        let span = SpanId::new(run.first_instance + position);
        let instance = &regions.instances[position];
        self.identify(span, "Instance ID", Value::Text(&format!("{:#x}", instance.id)));
        if let Some(shape) = regions.shapes.get(&instance.event) {
            for region in &shape.regions {
                self.text(span, "Index Space", &layouts::index_space(regions, region.index_space));
            }
            if let Some(space) = shape.regions.first().map(|region| region.field_space) {
                self.text(span, "Field Space", &layouts::field_space(regions, space));
                let part = LayoutPart {
                    span,
                    kind: LayoutPartKind::FIELD_SPACE,
                    id: space,
                    ..LayoutPart::default()
                };
                self.layout_part(part, regions.field_space_names.get(&space));
            }
            for field in &shape.fields {
                let alignment = field.alignment.map(|bytes| format!(" (align={bytes})")).unwrap_or_default();
                self.text(span, "Fields", &(layouts::field(regions, field.space, field.field) + &alignment));
                let part = LayoutPart {
                    span,
                    kind: LayoutPartKind::FIELD,
                    id: field.field.into(),
                    alignment: field.alignment.into(),
                    ..LayoutPart::default()
                };
                self.layout_part(part, regions.field_names.get(&(field.space, field.field)));
            }
            if let Some(density) = layouts::density(regions, shape) {
                self.text(span, "Layout", &density);
            }
            for line in layouts::order(shape) {
                self.text(span, "Layout", &line);
                self.layout_part(
                    LayoutPart { span, kind: LayoutPartKind::ORDER, ..LayoutPart::default() },
                    Some(&line),
                );
            }
        }
        self.operation(span, "Operation", instance.origin.op);
        self.provenance(span, instance.origin.op);
        let previous_event = run.events.previous_instances.get(&instance.event);
        if let Some(previous) = previous_event.and_then(|&event| run.instance_named(event)) {
            let caption = format!("Instance {:#x}", regions.instances[previous].id);
            let previous_span = SpanId::new(run.first_instance + previous);
            self.put(span, "Previous Instance", Value::Link(&caption, Some(previous_span)));
        }
    }
}

type SideOf = fn(&TransferRow) -> Side;

/// Drops the ANSI colour codes that some backtraces carry.
fn without_colours(text: &str) -> String {
    let mut parts = text.split("\x1b[");
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|part| part.split_once('m').map_or(part, |(_, text)| text));
    [first].into_iter().chain(rest).collect::<String>().trim_end().to_owned()
}
