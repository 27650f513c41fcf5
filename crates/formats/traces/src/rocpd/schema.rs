//! The tables of schema 3.0.0.

/// What our own files have as SQLite's `application_id`.
pub const APPLICATION_ID: &[u8; 4] = b"LOOM";
pub const APPLICATION_ID_OFFSET: usize = 68;

/// The columns of a dispatch that give its shape.
pub const LAUNCH_SIZES: [&str; 6] =
    ["workgroup_size_x", "workgroup_size_y", "workgroup_size_z", "grid_size_x", "grid_size_y", "grid_size_z"];

/// Each table's columns after `id` and `guid`. A column is an integer unless it ends in `$` for text,
/// `~` for a real or `{` for JSON. `!` then forbids nulls, and `=` also repeats.
const TABLES: [(&str, &str); 20] = [
    ("metadata", "tag$! value$!"),
    ("string", "string$="),
    ("info_node", "hash= machine_id$= system_name$ hostname$ release$ version$ hardware_name$ domain_name$"),
    ("info_process", "nid! ppid pid! init fini start end command$ environment{! extdata{!"),
    ("info_thread", "nid! ppid pid! tid! name$ start end extdata{!"),
    (
        "info_agent",
        "nid! pid! type$ absolute_index logical_index type_index uuid name$ model_name$ vendor_name$ \
         product_name$ user_name$ extdata{!",
    ),
    ("info_queue", "nid! pid! name$ extdata{!"),
    ("info_stream", "nid! pid! name$ extdata{!"),
    (
        "info_pmc",
        "nid! pid! agent_id target_arch$ event_code instance_id name$! symbol$! description$ \
         long_description$ component$ units$ value_type$ block$ expression$ is_constant is_derived extdata{!",
    ),
    ("info_code_object", "nid! pid! agent_id uri$ load_base load_size load_delta storage_type$ extdata{!"),
    (
        "info_kernel_symbol",
        "nid! pid! code_object_id! kernel_name$ display_name$ kernel_object kernarg_segment_size \
         kernarg_segment_alignment group_segment_size private_segment_size sgpr_count arch_vgpr_count \
         accum_vgpr_count extdata{!",
    ),
    ("track", "nid! pid tid name_id extdata{!"),
    ("event", "category_id stack_id parent_stack_id correlation_id call_stack{! line_info{! extdata{!"),
    ("arg", "event_id! position! type$! name$! value$ extdata{!"),
    ("pmc_event", "event_id pmc_id! value~ extdata{"),
    ("region", "nid! pid! tid! start! end! name_id! event_id extdata{!"),
    ("sample", "track_id! timestamp! event_id extdata{!"),
    (
        "kernel_dispatch",
        "nid! pid! tid agent_id! kernel_id! dispatch_id! queue_id! stream_id! start! end! \
         private_segment_size group_segment_size workgroup_size_x! workgroup_size_y! workgroup_size_z! \
         grid_size_x! grid_size_y! grid_size_z! region_name_id event_id extdata{!",
    ),
    (
        "memory_copy",
        "nid! pid! tid start! end! name_id! dst_agent_id dst_address src_agent_id src_address size! \
         queue_id stream_id region_name_id event_id extdata{!",
    ),
    (
        "memory_allocate",
        "nid! pid! tid agent_id type$ level$ start! end! address size! queue_id stream_id event_id extdata{!",
    ),
];

fn column(coded: &str) -> String {
    let (name, codes) = coded.split_at(coded.find(['$', '~', '{', '!', '=']).unwrap_or(coded.len()));
    let words = codes.chars().map(|code| match code {
        '$' => " TEXT",
        '~' => " REAL",
        '{' => " TEXT DEFAULT '{}'",
        '!' => " NOT NULL",
        _ => " NOT NULL UNIQUE",
    });
    let kind = if codes.starts_with(['$', '~', '{']) { "" } else { " INTEGER" };
    format!("\"{name}\"{kind}{}", words.collect::<String>())
}

/// The statements that make every table, and the view that readers know it by. `guid` is hex digits.
pub fn statements(guid: &str) -> String {
    let table = |(name, columns): &(&str, &str)| {
        let own = if *name == "metadata" {
            String::new()
        } else {
            format!("guid TEXT NOT NULL DEFAULT '{guid}', ")
        };
        let columns: Vec<String> = columns.split_whitespace().map(column).collect();
        format!(
            "CREATE TABLE rocpd_{name}_{guid} (id INTEGER PRIMARY KEY NOT NULL, {own}{});\n\
             CREATE VIEW rocpd_{name} AS SELECT * FROM rocpd_{name}_{guid};\n",
            columns.join(", ")
        )
    };
    TABLES.iter().map(table).collect()
}
