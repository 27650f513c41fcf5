//! Makes the viewer's declarations of all that this crate sends, and fails if the committed ones differ.

use std::collections::BTreeMap;

use ts_rs::{Config, TS, TypeVisitor};

use crate::tiles::{BUCKETS, Layer};
use crate::{calls, critical, details, overview, page, range, search, tables, tiles, viewer};

const HEADER: &str =
    "// Generated from crates/serve. To renew it: UPDATE_EXPECT=1 cargo test --workspace --lib typescript

import type { Cell, Section } from \"./analysis\";
import type { ActivityChart } from \"./charts\";
";

/// By the name of the type.
struct Declarations(BTreeMap<String, String>);

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        // Times are 64-bit integers in Rust, and JSON gives them to the page as numbers.
        let config = Config::new().with_large_int("number");
        // Only types that derive the trait have a path.
        if T::output_path().is_some() {
            let declaration = format!("{}export {}\n", T::docs().unwrap_or_default(), T::decl(&config));
            if self.0.insert(T::ident(&config), declaration).is_none() {
                T::visit_dependencies(self);
            }
        }
    }
}

#[test]
fn the_viewers_types_are_those_of_the_answers() {
    let mut types = Declarations(BTreeMap::new());
    types.visit::<viewer::Scene>();
    types.visit::<overview::Overview>();
    types.visit::<crate::server::News>();
    types.visit::<critical::CriticalPath>();
    types.visit::<tiles::WireBars>();
    types.visit::<tiles::CurveTile>();
    types.visit::<details::Details>();
    types.visit::<details::WaitPage>();
    types.visit::<search::Found>();
    types.visit::<range::Trees>();
    types.visit::<tables::TableRows>();
    types.visit::<calls::WireTree>();
    types.visit::<calls::ThreadCosts>();
    types.visit::<calls::Thread>();
    types.visit::<calls::LineCost>();
    types.visit::<calls::Excerpt>();

    let constants = [
        ("BUCKETS", BUCKETS),
        ("ITEM", Layer::Item as usize),
        ("WAITING", Layer::Waiting as usize),
        ("READY", Layer::Ready as usize),
        ("ROWS_PER_PAGE", tables::ROWS_PER_PAGE),
        ("HITS_PER_PAGE", search::HITS_PER_PAGE),
        ("WAITS_PER_PAGE", details::WAITS_PER_PAGE),
        ("ITEMS_PER_LINE", page::ITEMS_PER_LINE),
    ];
    let constants = constants.map(|(name, value)| format!("export const {name} = {value};\n")).concat();
    let parts = Vec::from_iter([HEADER.to_owned(), constants].into_iter().chain(types.0.into_values()));
    let text = String::from_iter(parts.join("\n").lines().map(|line| format!("{}\n", line.trim_end())));
    expect_test::expect_file!["../../../viewer/src/data/generated/serve.ts"].assert_eq(&text);
}
