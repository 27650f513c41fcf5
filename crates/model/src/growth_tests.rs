//! The tests' build declares a table, `reads`, and a column, `waits.attempts`, that no other code names.
//! These tests show that the declaration is all that such an addition needs.

use std::fs::{self, File};
use std::path::Path;

use arrow_ipc::reader::FileReader;
use perfloom_team::on_threads;
use tempfile::TempDir;

use crate::*;

fn released_files() -> TempDir {
    let packed = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/data/released/v1.tar.zst");
    let scratch = tempfile::tempdir().unwrap();
    let decoder = zstd::Decoder::new(File::open(packed).unwrap()).unwrap();
    tar::Archive::new(decoder).unpack(scratch.path()).unwrap();
    scratch
}

fn saved(profile: &Profile) -> TempDir {
    let scratch = tempfile::tempdir().unwrap();
    store::write(profile, &[], scratch.path()).unwrap();
    scratch
}

fn arrow_table(path: &Path) -> arrow_array::RecordBatch {
    FileReader::try_new(File::open(path).unwrap(), None).unwrap().next().unwrap().unwrap()
}

#[test]
fn the_frozen_stores_of_version_1_open_whole() {
    let released = released_files();
    for name in ["legion.loom", "recording.loom"] {
        let old_store = released.path().join(name);
        let profile = store::open(&old_store, Detail::Full).unwrap();
        assert!(profile.reads.is_empty() && !profile.spans.is_empty());
        assert!(profile.waits.attempts.iter().all(|&attempts| attempts == 1));
        assert_eq!(profile.waits.is_empty(), name == "recording.loom");

        // Arrow's own reader must find every old cell in the store that is written from what was opened.
        let new_store = saved(&profile);
        let files = fs::read_dir(&old_store).unwrap().map(|file| file.unwrap().path());
        let tables: Vec<_> = files.filter(|path| path.extension().is_some_and(|it| it == "arrow")).collect();
        assert_eq!(tables.len(), 22);
        for path in tables {
            let old = arrow_table(&path);
            let mut new = arrow_table(&new_store.path().join(path.file_name().unwrap()));
            if path.ends_with("strings.arrow") {
                new = new.slice(0, old.num_rows());
            }
            for (field, column) in old.schema_ref().fields().iter().zip(old.columns()) {
                assert_eq!(new.column_by_name(field.name()), Some(column), "{} of {path:?}", field.name());
            }
        }
    }
}

/// One rank with two threads. Spans, contexts and reads are all pushed in the reverse of their order.
fn rank_with_reads(rank: u32) -> Profile {
    let mut builder = Builder::new("test");
    let clock = builder.clock(Rank(rank));
    let process = builder.process(None, "job", clock);
    let threads = ["main", "helper"].map(|name| builder.track(process, TrackKind::THREAD, name, ""));
    let root = builder.entry("main thread");
    for (thread, start, name) in [(1, 50, "c"), (0, 30, "b"), (0, 10, "a")] {
        let (track, name) = (threads[thread], format!("{name}{rank}"));
        let label = builder.label(&name, "", Role::WORK);
        let span = builder.span(track, label, Logged(start - 5), Logged(start + 15));
        let path = builder.intern(&name);
        let scope = builder.scope(Scope { kind: ScopeKind::FUNCTION, name: path, ..Scope::default() });
        let context = builder.step(root, Step::new(Relation::CALL, scope)).into();
        let (start, end) = (Logged(start), Logged(start + 10));
        builder.reads.push(FileRead { track, start, end, path, span: span.into(), context });
        builder.waits.push(Wait {
            span,
            start,
            ready: end,
            end,
            attempts: start.0 as u32,
            ..Wait::default()
        });
    }
    builder.finish().unwrap()
}

/// Each read as `rank thread path start..end`. Its span and its function must have the name of its path.
fn reads(profile: &Profile) -> Vec<String> {
    let describe = |FileRead { track, start, end, path, span, context }| {
        let path = &profile.strings[path];
        assert_eq!(profile.span_name(span.get().unwrap()), path);
        assert_eq!(&profile.strings[profile.scope_of(context.get().unwrap()).name], path);
        let rank = profile.tracks.rank[track].get().unwrap();
        format!("{rank} {} {path} {}..{}", profile.track_name(track), start.0, end.0)
    };
    profile.reads.rows().map(describe).collect()
}

const READS_OF_TWO_RANKS: [&str; 6] = [
    "0 main a0 10..20",
    "0 main b0 30..40",
    "0 helper c0 50..60",
    "1 main a1 10..20",
    "1 main b1 30..40",
    "1 helper c1 50..60",
];

fn two_ranks() -> Profile {
    merge(vec![rank_with_reads(0), rank_with_reads(1)]).unwrap()
}

#[test]
fn an_added_table_is_sorted_merged_and_stored() {
    assert_eq!(reads(&rank_with_reads(0)), READS_OF_TWO_RANKS[..3]);
    let reopened = store::open(saved(&two_ranks()).path(), Detail::Times).unwrap();
    assert_eq!(reads(&reopened), READS_OF_TWO_RANKS);
    assert_eq!(*reopened.waits.attempts, [10, 30, 50, 10, 30, 50]);
}

#[test]
fn an_added_table_is_selected_by_rank_and_trimmed() {
    let of_rank = Selection { ranks: Some("1".parse().unwrap()), ..Selection::default() };
    assert_eq!(reads(&of_rank.apply(two_ranks()).unwrap()), READS_OF_TWO_RANKS[3..]);
    let trimmed = Selection { start: Some(35), stop: Some(52), ..of_rank }.apply(two_ranks()).unwrap();
    assert_eq!(reads(&trimmed), ["1 main b1 35..40", "1 helper c1 50..52"]);
    assert_eq!(*trimmed.waits.attempts, [30, 50]);
}

#[test]
fn an_added_table_is_divided_among_ranks() {
    let scratch = tempfile::tempdir().unwrap();
    on_threads(2, |team| {
        let joined = rank_with_reads(team.rank() as u32).join_names(&team).unwrap();
        let names = team.broadcast(joined.names.map(|names| names.finish().unwrap()));
        let part = names.with_rows_of(joined.rows);
        assert_eq!(reads(&part), READS_OF_TWO_RANKS[3 * team.rank()..][..3]);
        store::write_together(&team, &part, &[], scratch.path()).unwrap();
    });
    assert_eq!(reads(&store::open(scratch.path(), Detail::Full).unwrap()), READS_OF_TWO_RANKS);
}

#[test]
fn an_added_table_is_checked() {
    let refusal = |edit: fn(&mut Reads)| {
        let mut profile = rank_with_reads(0);
        edit(&mut profile.reads);
        store::open(saved(&profile).path(), Detail::Full).err().unwrap().to_string()
    };
    assert!(refusal(|reads| *reads = reads.rows().rev().collect()).contains("reads are out of order"));
    assert!(refusal(|reads| reads.end = vec![Logged(0); 3].into()).contains("reads are out of order"));
    assert!(refusal(|reads| reads.span = vec![SpanId(3).into(); 3].into()).contains("reads.span holds"));
}

/// Copying goes through the tables in order, so it needs the new ids of a table before any that refers to it.
#[test]
fn columns_refer_only_to_earlier_tables() {
    fn check<T: table::Table>(_: &T, declared: &mut Vec<Target>) {
        declared.extend(T::Id::TARGET);
        assert!(T::REFERS_TO.iter().flatten().all(|target| declared.contains(target)), "{}", T::NAME);
    }
    let (profile, mut declared) = (Profile::default(), vec![Target::StrId]);
    macro_rules! check {
        ($table:ident) => {
            check(&profile.$table, &mut declared)
        };
    }
    tables::for_each_table!(check);
}

/// Pages that are never touched take no memory, so a column of 2^32 bytes is cheap.
fn zeroed_kinds(rows: u64) -> Vec<ScopeKind> {
    bytemuck::zeroed_vec(rows as usize)
}

#[test]
fn a_table_with_more_rows_than_ids_is_refused() {
    assert_eq!(SpanId::new(1 << 32), SpanId(u32::MAX), "an id must not wrap around to row 0");
    let mut builder = Builder::default();
    builder.scopes.kind = zeroed_kinds(1 << 32);
    let refusal = builder.finish().err().unwrap();
    assert_eq!(refusal, TooManyRows { table: "scopes", rows: 1 << 32 });
    assert!(refusal.to_string().contains("4294967296 rows of scopes"), "{refusal}");
}

#[test]
fn parts_that_fit_alone_and_not_together_are_refused_on_every_rank() {
    on_threads(4, |team| {
        let mut part = Profile::default();
        part.scopes.kind = zeroed_kinds(1 << 30).into();
        assert_eq!(part.join_names(&team).err(), Some(TooManyRows { table: "scopes", rows: 1 << 32 }));

        let mut part = Profile::default();
        part.spans.track = bytemuck::zeroed_vec(1 << 30).into();
        let refusal = store::write_together(&team, &part, &[], Path::new("never-written")).unwrap_err();
        assert!(refusal.to_string().contains("4294967296 rows of spans"), "{refusal}");
    });
}
