//! The trace that OTF2's own library wrote from `tests/data/otf2/make.py`. The expected values are that script's.

use perfloom_model::{Activity, Logged, Mechanism, Profile, Role, Shape, TrackKind, Value};

use super::{losses, rank_of, short, span_named};
use crate::readers::load;
use crate::support::project;

fn made() -> Profile {
    load(&project("tests/data/otf2/made")).unwrap()
}

#[test]
fn receives_get_their_sends_by_communicator_tag_and_order_of_posting() {
    let profile = made();
    let messages: Vec<String> = (profile.messages.rows())
        .map(|message| {
            let spans = [message.source, message.send_completed_in, message.posted_in, message.span.into()];
            let (tag, bytes) = (message.tag.get().unwrap(), message.bytes.get().unwrap());
            let spans = spans.map(|span| short(&profile, span)).join(" ");
            format!("{spans} {} {tag} {bytes}", &profile.strings[message.communicator])
        })
        .collect();
    let expected = [
        "2:MPI_Send@134 2:MPI_Send@134 - 0:MPI_Recv@144 MPI_COMM_WORLD 9 24",
        "2:MPI_Send@130 2:MPI_Send@130 0:MPI_Mprobe@140 0:MPI_Mrecv@148 MPI_COMM_WORLD 9 24",
        "0:MPI_Isend@30 0:MPI_Waitall@40 1:MPI_Irecv@19 1:MPI_Wait@50 MPI_COMM_WORLD 5 100",
        "0:MPI_Isend@20 0:MPI_Waitall@40 1:MPI_Irecv@16 1:MPI_Wait@60 MPI_COMM_WORLD 5 100",
        "3:MPI_Send@104 3:MPI_Send@104 - 1:MPI_Recv@110 MPI_COMM_WORLD 6 8",
        "3:MPI_Send@100 3:MPI_Send@100 - 1:MPI_Recv@114 half 6 8",
        "0:MPI_Send@550 0:MPI_Send@550 1:MPI_Irecv@500 1:MPI_Wait@520 MPI_COMM_WORLD 1 4",
        "0:MPI_Send@120 0:MPI_Send@120 - 3:MPI_Recv@118 bridge 0 16",
    ];
    assert_eq!(messages, expected);
    let first = profile.messages.get(0);
    assert_eq!((first.sent.on_its_clock(), first.received), (Logged(134_000), Logged(145_000)));
    // Cancelled requests are no loss. The lock on a window is the one record that is not read.
    assert_eq!(losses(&profile), ["unsupported_event 1"]);
}

#[test]
fn collectives_are_numbered_as_they_were_started_and_roots_are_ranks_of_the_world() {
    let profile = made();
    let of_rank = |rank| -> Vec<String> {
        (profile.collectives.rows().filter(|part| rank_of(&profile, part.span) == rank))
            .map(|part| {
                let (name, done) = (&profile.strings[part.communicator], short(&profile, part.completed_in));
                let root = part.root.get().map(|root| root.0);
                format!("{} on {name} {:?} {root:?} {:?} {done}", part.kind.name(), part.sequence, part.bytes)
            })
            .collect()
    };
    let expected = [
        "init on MPI_COMM_WORLD init Some(0) None None -",
        "all-reduce on MPI_COMM_WORLD Some(0) None Some(64) 1:MPI_Wait@220",
        "barrier on MPI_COMM_WORLD Some(1) None Some(0) -",
        "broadcast on half Some(0) Some(3) Some(32) -",
        "barrier on MPI_COMM_SELF None None Some(0) -",
        "barrier on halo Some(0) None Some(0) -",
        "finalize on MPI_COMM_WORLD finalize Some(0) None None -",
    ];
    assert_eq!(of_rank(1), expected);
    // The other half has the same name in the trace.
    assert_eq!(of_rank(0)[3], "broadcast on half (Comm 3) Some(0) Some(2) Some(32) -");
}

#[test]
fn regions_mean_what_their_paradigm_and_role_say() {
    let profile = made();
    let label = |name| profile.labels.get(profile.spans.label[span_named(&profile, name)]);
    let cases = [
        ("main", Role::WORK, Activity::COMPUTE, Mechanism::PLAIN),
        ("MPI_Waitall", Role::MPI_CALL, Activity::MPI_WAIT, Mechanism::PLAIN),
        ("write", Role::RUNTIME_CALL, Activity::IO, Mechanism::PLAIN),
        ("!$omp parallel", Role::WORK, Activity::COMPUTE, Mechanism::PLAIN),
        ("!$omp critical", Role::RUNTIME_CALL, Activity::THREAD_WAIT, Mechanism::LOCK),
        ("!$omp implicit barrier", Role::RUNTIME_CALL, Activity::THREAD_WAIT, Mechanism::RUNTIME),
        ("cuCtxSynchronize", Role::RUNTIME_CALL, Activity::GPU_WAIT, Mechanism::RUNTIME),
        ("Copy", Role::TRANSFER, Activity::MEMORY, Mechanism::PLAIN),
    ];
    for (name, role, activity, mechanism) in cases {
        let label = label(name);
        assert_eq!((label.role, label.activity, label.mechanism), (role, activity, mechanism), "{name}");
    }
    assert_eq!((&profile.strings[label("main").file], label("main").line), ("app.c", 12));
}

#[test]
fn transfers_have_their_bytes_and_a_stream_belongs_to_the_rank_that_made_it() {
    let profile = made();
    let sizes =
        ["MPI_Put", "write", "Copy", "MPI_Recv"].map(|name| profile.size_of(span_named(&profile, name)));
    assert_eq!(sizes, [Some(4096), Some(512), Some(2048), None]);
    let of_write: Vec<_> = profile.attributes_of(span_named(&profile, "write")).collect();
    assert_eq!(of_write, [("File", Value::Text("/data/out"))]);

    let copy = span_named(&profile, "Copy");
    let stream = profile.tracks.get(profile.spans.track[copy]);
    assert_eq!((stream.kind, &profile.strings[stream.group]), (TrackKind::GPU_STREAM, "GPU 1"));
    assert_eq!((short(&profile, copy).as_str(), profile.spans.end[copy]), ("3:Copy@600", Logged(640_000)));
}

#[test]
fn threads_and_streams_wait_for_each_other() {
    let profile = made();
    let edges: Vec<String> = (profile.edges.rows())
        .map(|edge| {
            let (source, target) = (short(&profile, edge.source), short(&profile, edge.target));
            format!("{source} {} at {} {target}", edge.kind.name(), edge.time.on_its_clock().0 / 1000)
        })
        .collect();
    let expected = [
        "1:MPI_Wait@520 flow at 560 1:pthread_join@530",
        "1:pthread_create@510 creation at 511 1:MPI_Wait@520",
        "2:!$omp implicit barrier@480 flow at 480 2:!$omp implicit barrier@450",
        "2:main@0 creation at 400 2:!$omp parallel@405",
        "2:!$omp critical@410 flow at 440 2:!$omp critical@420",
        "3:Copy@600 synchronization at 640 3:cuCtxSynchronize@610",
    ];
    assert_eq!(edges, expected);
}

#[test]
fn the_changes_of_a_metric_are_scaled_and_summed() {
    let profile = made();
    let series = profile.series.rows().next().unwrap();
    assert_eq!((&profile.strings[series.name], &profile.strings[series.unit]), ("heap", "bytes"));
    assert_eq!((series.shape, profile.points.value.to_vec()), (Shape::TOTAL, vec![3072.0, 2048.0]));
}
