//! Which tables a query can use, told from its words. It errs on the side of too many.

use perfloom_analysis::{Analysis, TABLES};

/// Words with which a query can reach a table that it does not name.
const REFLECTIVE: [&str; 6] = ["show", "database", "information_schema", "query", "query_table", "pragma"];
const REFLECTIVE_STARTS: [&str; 5] = ["duckdb_", "sqlite_", "pg_", "pragma_", "json_execute"];

/// How SQL spells a table's name without quotes.
pub(crate) fn sql_name(table: &str) -> String {
    table.replace('-', "_")
}

fn has_word(text: &str, word: &str) -> bool {
    let is_letter = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    (text.match_indices(word))
        .any(|(at, _)| !text[..at].ends_with(is_letter) && !text[at + word.len()..].starts_with(is_letter))
}

pub fn tables_for(query: &str) -> Vec<&'static Analysis> {
    let query = query.to_lowercase();
    let is_named =
        |table: &&Analysis| has_word(&query, table.name) || has_word(&query, &sql_name(table.name));
    let named: Vec<&Analysis> = TABLES.iter().filter(is_named).collect();
    let reaches_all = REFLECTIVE.iter().any(|word| has_word(&query, word))
        || REFLECTIVE_STARTS.iter().any(|start| query.contains(start))
        // A command of the shell, such as `.tables` or `.read`.
        || query.lines().any(|line| line.trim_start().starts_with('.'))
        || (named.is_empty() && has_word(&query, "describe"));
    if reaches_all { TABLES.iter().collect() } else { named }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(query: &str) -> Vec<&'static str> {
        tables_for(query).iter().map(|table| table.name).collect()
    }

    #[test]
    fn a_query_needs_the_tables_that_it_names() {
        assert_eq!(names("SELECT * FROM main.Spans JOIN\"tracks\"USING (track)"), ["tracks", "spans"]);
        assert_eq!(names("from critical_path"), ["critical-path"]);
        assert_eq!(names("describe \"critical-path\""), ["critical-path"]);
        assert_eq!(names("select 1 as my_spans, 2 as names2"), [""; 0]);
    }

    #[test]
    fn a_query_that_looks_tables_up_needs_all() {
        for query in
            ["SHOW TABLES", "describe;", "from duckdb_views()", "from query_table('sp' || 'ans')", ".tables"]
        {
            assert_eq!(names(query).len(), TABLES.len(), "{query}");
        }
    }
}
