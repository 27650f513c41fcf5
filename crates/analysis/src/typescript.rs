//! Makes the viewer's declarations of this crate's types, and fails if the committed ones differ.

use ts_rs::{Config, TS};

use crate::cells::Cell;
use crate::report::page::{Block, Column, Figure, Section};

#[test]
fn the_viewers_types_are_those_of_reports_and_tables() {
    let config = Config::new().with_large_int("number");
    let mut text =
        "// Generated from crates/analysis. To renew it: UPDATE_EXPECT=1 cargo test --workspace --lib typescript\n"
            .to_owned();
    for declare in [Section::decl, Block::decl, Column::decl, Figure::decl, Cell::decl] {
        text += &format!("\nexport {}\n", declare(&config).replace(" \n", "\n"));
    }
    expect_test::expect_file!["../../../viewer/src/data/generated/analysis.ts"].assert_eq(&text);
}
