//! Makes the viewer's declarations of the charts' types, and fails if the committed ones differ.

use ts_rs::{Config, TS};

use super::{activities, files, gpus, memory, traffic};

fn declaration<T: TS>() -> String {
    format!(
        "\n{}export {}\n",
        T::docs().unwrap_or_default(),
        T::decl(&Config::new().with_large_int("number"))
    )
}

#[test]
fn the_viewers_types_are_those_of_the_charts() {
    let parts = [
        "// Generated from crates/analysis. To renew it: UPDATE_EXPECT=1 cargo test --workspace --lib typescript\n"
            .to_owned(),
        declaration::<activities::ActivityShares>(),
        declaration::<activities::ActivityRow>(),
        declaration::<activities::ActivityChart>(),
        declaration::<traffic::Flow>(),
        declaration::<traffic::Traffic>(),
        declaration::<memory::HeapBand>(),
        declaration::<memory::HeapChart>(),
        declaration::<files::FileSite>(),
        declaration::<files::FileEntry>(),
        declaration::<files::FileChart>(),
        declaration::<gpus::GpuEntry>(),
        declaration::<gpus::GpuChart>(),
    ];
    expect_test::expect_file!["../../../../viewer/src/data/generated/charts.ts"].assert_eq(&parts.concat());
}
