//! The tables and columns of the first release. Every store has them, so one that lacks any is damaged.
//! This list never changes: whatever is declared later is optional.

const TABLES: [(&str, &str); 21] = [
    ("attributes", "span key kind number text link"),
    ("clocks", "rank offset drift error method"),
    ("contexts", "parent scope relation site element"),
    ("costs", "track metric context value"),
    ("edges", "target wait kind source time note"),
    ("facts", "track key kind number text"),
    ("health", "kind count source description"),
    ("labels", "name variant category role heading"),
    ("launches", "span created ready"),
    ("marks", "track name time vm_bytes rss_bytes meta"),
    ("messages", "span sender sent received"),
    ("metrics", "name description visibility no_percent formula format"),
    ("points", "series time value"),
    ("samples", "track time context metric value"),
    ("scopes", "kind name module file line address"),
    ("series", "track name unit shape"),
    ("sizes", "span bytes"),
    ("sources", "file path"),
    ("spans", "track label start end parent depth self_time"),
    ("tracks", "parent kind name group rank peer clock capacity hidden"),
    ("waits", "span start ready end provenance backtrace"),
];

pub(crate) fn is_required_table(table: &str) -> bool {
    TABLES.iter().any(|&(name, _)| name == table)
}

pub(crate) fn is_required_column(table: &str, column: &str) -> bool {
    TABLES.iter().any(|&(name, columns)| name == table && columns.split(' ').any(|known| known == column))
}
