//! MPI's calls, with the messages and collectives that they took part in.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;
use perfloom_model::meaning::collectives::kind_of_call;
use perfloom_model::*;

use super::report::{GlobalId, Report};
use crate::capture::{Direction, MessageEnd, ProcessRank};
use crate::kinds::SliceKind;
use crate::sqlite::{Cell, Database};

const WORLD: &str = "MPI_COMM_WORLD";

#[derive(Clone, Copy, PartialEq)]
enum CallTable {
    PointToPoint,
    Collectives,
    StartOrWait,
    Other,
}

const TABLES: [(&str, CallTable); 4] = [
    ("MPI_P2P_EVENTS", CallTable::PointToPoint),
    ("MPI_COLLECTIVES_EVENTS", CallTable::Collectives),
    ("MPI_START_WAIT_EVENTS", CallTable::StartOrWait),
    ("MPI_OTHER_EVENTS", CallTable::Other),
];

/// What a call did with one request or one peer. A call such as `MPI_Waitall` has several rows.
#[derive(Clone, Copy)]
struct Row<'a> {
    table: CallTable,
    name: &'a str,
    span: SpanId,
    /// Whether an earlier row is of the same call.
    is_further: bool,
    handle: i64,
    request: i64,
    /// The peer, or the root of a collective.
    peer: Option<u32>,
    tag: Option<u32>,
    bytes: Option<u64>,
}

/// A communicator as one of its ranks knows it.
#[derive(Clone)]
struct Communicator {
    name: String,
    own_rank: u32,
    /// The rank in `MPI_COMM_WORLD` of each member. It is `None` where they are numbered as there.
    members: Option<Vec<u32>>,
}

/// An operation that has been started and not completed, by its position among those of its kind.
enum Pending {
    Message(usize),
    Collective(usize),
}

/// MPI's wildcards are negative.
fn natural(cell: Cell) -> Option<u32> {
    i32::try_from(cell.int()?).ok()?.try_into().ok()
}

/// The communicators that the file describes, by a rank and its handle.
fn communicators(database: &mut Database) -> HashMap<(u32, i64), Communicator> {
    let mut all = HashMap::default();
    let columns = ["rank", "commHandle", "commUid", "localRank", "groupRoot", "groupRootUid", "members"];
    database.rows("MPI_COMMUNICATORS", columns, |[rank, handle, uid, own_rank, root, root_uid, members]| {
        let Some((rank, own_rank)) = natural(rank).zip(natural(own_rank)) else { return };
        let name = match uid.int() {
            Some(uid) => format!("communicator {uid}"),
            None => format!("communicator {}.{}", root.text(), root_uid.text()),
        };
        let members = members.text();
        let members = members.split(|c: char| !c.is_ascii_digit()).filter_map(|member| member.parse().ok());
        let communicator = Communicator { name, own_rank, members: Some(members.collect()) };
        all.insert((rank, uid.int().or(handle.int()).unwrap_or(0)), communicator.clone());
        all.entry((rank, handle.id())).or_insert(communicator);
    });
    all
}

/// Follows the calls of one process in their order.
struct Follower<'a> {
    report: &'a mut Report,
    rank: u32,
    described: &'a HashMap<(u32, i64), Communicator>,
    /// The handles that the file does not describe.
    undescribed: HashMap<i64, Communicator>,
    collective_counts: HashMap<StrId, u64>,
    /// A library may give one handle to several requests that were complete at once.
    pending: HashMap<i64, VecDeque<Pending>>,
    persistent: HashMap<i64, Row<'a>>,
}

impl<'a> Follower<'a> {
    /// One that is not described is taken to have all ranks, and to be first used by all in the same order.
    fn communicator(&mut self, handle: i64) -> &Communicator {
        let (count, own_rank) = (self.undescribed.len(), self.rank);
        self.described.get(&(self.rank, handle)).unwrap_or_else(|| {
            self.undescribed.entry(handle).or_insert_with(|| {
                let name = if count == 0 { WORLD.to_owned() } else { format!("{WORLD} {count}") };
                Communicator { name, own_rank, members: None }
            })
        })
    }

    fn post(&mut self, row: Row, span: SpanId, is_blocking: bool) {
        let function = row.name.to_ascii_lowercase();
        // `MPI_Sendrecv` has a row for its send, and then one for its receive.
        let direction = match (function.contains("send"), function.contains("recv")) {
            (true, has_receive) if !(has_receive && row.is_further) => Direction::Send,
            (_, true) => Direction::Receive,
            _ => return,
        };
        let Communicator { name, own_rank, .. } = self.communicator(row.handle);
        let end = MessageEnd {
            direction,
            communicator: name.clone(),
            rank: *own_rank,
            peer: row.peer,
            tag: row.tag,
            bytes: row.bytes,
            posted_in: span,
            completed_in: is_blocking.then_some(span),
        };
        let capture = &mut self.report.capture;
        if direction == Direction::Send && row.peer.is_some() && span == row.span {
            capture.builder.sizes.push(Size { span, bytes: row.bytes.unwrap_or(0) });
        }
        if !is_blocking {
            self.pending
                .entry(row.request)
                .or_default()
                .push_back(Pending::Message(capture.message_ends.len()));
        }
        capture.message_ends.push(end);
    }

    fn collective(&mut self, row: Row, kind: CollectiveKind, is_blocking: bool) {
        let (name, root) = if row.table == CallTable::Other {
            (format!("{WORLD} {}", kind.name()), None)
        } else {
            let Communicator { name, members, .. } = self.communicator(row.handle);
            let in_world = |root: u32| {
                members.as_ref().map_or(Some(root), |members| members.get(root as usize).copied())
            };
            let has_root = matches!(
                kind,
                CollectiveKind::BROADCAST
                    | CollectiveKind::REDUCE
                    | CollectiveKind::GATHER
                    | CollectiveKind::SCATTER
            );
            (name.clone(), row.peer.filter(|_| has_root).and_then(in_world).filter(|&root| root < u32::MAX))
        };
        let builder = &mut self.report.capture.builder;
        let communicator = builder.intern(&name);
        let count = self.collective_counts.entry(communicator).or_default();
        if !is_blocking {
            self.pending
                .entry(row.request)
                .or_default()
                .push_back(Pending::Collective(builder.collectives.len()));
        }
        builder.collectives.push(Collective {
            span: row.span,
            kind,
            communicator,
            sequence: (*count).into(),
            bytes: row.bytes.into(),
            root: root.map(Rank).into(),
            ..Collective::default()
        });
        *count += 1;
    }

    fn follow(&mut self, row: Row<'a>) {
        let is_blocking = !row.name.starts_with("MPI_I");
        match row.table {
            CallTable::PointToPoint if row.name.ends_with("_init") => {
                _ = self.persistent.insert(row.request, row)
            }
            CallTable::PointToPoint => self.post(row, row.span, is_blocking),
            CallTable::Collectives if !row.is_further => {
                self.collective(row, kind_of_call(row.name), is_blocking)
            }
            CallTable::StartOrWait if row.name.starts_with("MPI_Start") => {
                if let Some(&prepared) = self.persistent.get(&row.request) {
                    self.post(prepared, row.span, false);
                }
            }
            CallTable::StartOrWait => {
                let capture = &mut self.report.capture;
                match self.pending.get_mut(&row.request).and_then(VecDeque::pop_front) {
                    Some(Pending::Message(at)) => capture.message_ends[at].completed_in = Some(row.span),
                    Some(Pending::Collective(at)) => {
                        capture.builder.collectives.completed_in[at] = row.span.into()
                    }
                    None => {}
                }
            }
            CallTable::Other if !row.is_further => {
                if let kind @ (CollectiveKind::INIT | CollectiveKind::FINALIZE) = kind_of_call(row.name) {
                    self.collective(row, kind, true);
                }
            }
            _ => {}
        }
    }
}

pub fn read(database: &mut Database, report: &mut Report) {
    let strings = report.strings.clone();
    let mut rows: BTreeMap<usize, Vec<Row>> = BTreeMap::new();
    let mut calls: HashMap<(GlobalId, [i64; 3]), SpanId> = HashMap::default();
    #[rustfmt::skip]
    let columns = [
        "globalTid", "textId", "commHandle", "commUid", "requestHandle", "remoteRank", "rootRank", "tag", "size",
        "start", "end",
    ];
    for (name, table) in TABLES {
        database.rows(
            name,
            columns,
            |[thread, text, handle, uid, request, peer, root, tag, size, start, end]| {
                let (thread, name) = (GlobalId::of(thread), strings.of(text));
                let call = (thread, [text, start, end].map(Cell::id));
                let earlier = calls.get(&call).copied();
                let Some(span) = earlier.or_else(|| {
                    let label = report.capture.label_as(name, "mpi", Some(SliceKind::MpiCall));
                    let lane = report.thread(thread);
                    report.span(lane, label, [start, end])
                }) else {
                    return;
                };
                calls.insert(call, span);
                rows.entry(report.process(thread)).or_default().push(Row {
                    table,
                    name,
                    span,
                    is_further: earlier.is_some(),
                    handle: uid.int().or(handle.int()).unwrap_or(0),
                    request: request.id(),
                    peer: natural(peer).or(natural(root)),
                    tag: natural(tag),
                    bytes: size.int().and_then(|size| size.try_into().ok()),
                });
            },
        );
    }

    database.rows("MPI_RANKS", ["globalTid", "rank"], |[thread, rank]| {
        if let Some(rank) = natural(rank) {
            let process = report.process(GlobalId::of(thread));
            report.capture.processes[process].rank = ProcessRank::Stated(rank);
        }
    });
    let described = communicators(database);
    for (process, mut rows) in rows {
        // Without its rank, no message of a process can be paired.
        let ProcessRank::Stated(rank) = report.capture.processes[process].rank else {
            report.capture.processes[process].rank = ProcessRank::Unnumbered;
            continue;
        };
        rows.sort_by_key(|row| report.capture.builder.spans.start[row.span.index()]);
        let (undescribed, collective_counts, pending, persistent) = Default::default();
        let mut follower = Follower {
            report,
            rank,
            described: &described,
            undescribed,
            collective_counts,
            pending,
            persistent,
        };
        rows.into_iter().for_each(|row| follower.follow(row));
    }
}
