"""Writes the trace in `made/` with OTF2's own library: `pip install otf2==3.2`, then `python make.py`.

It has the records that no trace of the corpus has. Times are microseconds. `tests/cli/otf2/made.rs` says what
must come of each scene.
"""

import pathlib
import shutil

import otf2
from otf2 import CollectiveOp as Op
from otf2 import GroupType, Paradigm
from otf2 import RegionRole as Role

NO_ROOT = 0xFFFFFFFF

# In this release, an inter-communicator wrongly has the fields of a plain one between its name and its own.
InterComm = otf2.definitions.InterComm
InterComm._fields = InterComm._fields[:1] + InterComm._fields[len(otf2.definitions.Comm._fields) :]

directory = pathlib.Path(__file__).parent / "made"
shutil.rmtree(directory, ignore_errors=True)
with otf2.writer.open(str(directory), timer_resolution=1_000_000) as trace:
    define = trace.definitions
    node = define.system_tree_node("node7", class_name="node")
    # The location groups are defined in the reverse order of their ranks.
    processes = {
        rank: define.location_group(f"Rank {rank}", system_tree_parent=node) for rank in (3, 2, 1, 0)
    }
    ranks = [define.location("Master", group=processes[rank]) for rank in range(4)]
    worker = define.location("Worker", group=processes[2])
    helper = define.location("Helper", group=processes[1])
    context = define.location_group(
        "Context",
        location_group_type=otf2.LocationGroupType.ACCELERATOR,
        system_tree_parent=node,
        creating_location_group=processes[3],
    )
    stream = define.location("CUDA[1:7]", type=otf2.LocationType.ACCELERATOR_STREAM, group=context)

    def group(paradigm, members, group_type=GroupType.COMM_GROUP):
        return define.group("", group_type=group_type, paradigm=paradigm, members=members)

    group(Paradigm.MPI, ranks, GroupType.COMM_LOCATIONS)
    world = define.comm("MPI_COMM_WORLD", group(Paradigm.MPI, [0, 1, 2, 3]))
    alone = define.comm("MPI_COMM_SELF", group(Paradigm.MPI, [], GroupType.COMM_SELF))
    odd = define.comm("half", group(Paradigm.MPI, [3, 1]))
    even = define.comm("half", group(Paradigm.MPI, [2, 0]))
    bridge = define.inter_comm("bridge", group(Paradigm.MPI, [0]), group(Paradigm.MPI, [2, 3]))
    window = define.rma_win("halo", world)
    group(Paradigm.OPENMP, [ranks[2], worker], GroupType.COMM_LOCATIONS)
    team = define.comm("team", group(Paradigm.OPENMP, [0, 1]))
    group(Paradigm.PTHREAD, [ranks[1], helper], GroupType.COMM_LOCATIONS)
    pthreads = define.comm("pthreads", group(Paradigm.PTHREAD, [0, 1]))

    events = {location: [] for location in [*ranks, worker, helper, stream]}

    def log(location, time, method, *fields):
        events[location].append((time, method, fields))

    def span(location, name, start, end, paradigm=Paradigm.COMPILER, role=Role.FUNCTION, **place):
        region = define.region(name, paradigm=paradigm, region_role=role, **place)
        log(location, start, "enter", region)
        log(location, end, "leave", region)

    def call(location, name, start, end, *records):
        """A call of MPI, with its records in its last microsecond but one."""
        span(location, name, start, end, Paradigm.MPI)
        for record in records:
            log(location, end - 1, *record)

    def collective(operation, comm, root=NO_ROOT, sent=0):
        return ("mpi_collective_begin",), ("mpi_collective_end", operation, comm, root, sent, 0)

    for rank in ranks:
        span(rank, "main", 0, 1000, source_file="app.c", begin_line_number=12)
        call(rank, "MPI_Init", 1, 8, *collective(Op.CREATE_HANDLE, world))
        call(rank, "MPI_Finalize", 990, 995)

    # Both sides cancel a request. Then two receives are completed in the reverse order of their posting.
    call(ranks[0], "MPI_Isend", 10, 12, ("mpi_isend", 1, world, 5, 50, 1))
    call(ranks[0], "MPI_Wait", 14, 16, ("mpi_request_cancelled", 1))
    call(ranks[0], "MPI_Isend", 20, 22, ("mpi_isend", 1, world, 5, 100, 1))
    call(ranks[0], "MPI_Isend", 30, 32, ("mpi_isend", 1, world, 5, 100, 2))
    call(ranks[0], "MPI_Waitall", 40, 45, ("mpi_isend_complete", 2), ("mpi_isend_complete", 1))
    call(ranks[1], "MPI_Irecv", 10, 12, ("mpi_irecv_request", 7))
    call(ranks[1], "MPI_Wait", 13, 15, ("mpi_request_cancelled", 7))
    call(ranks[1], "MPI_Irecv", 16, 18, ("mpi_irecv_request", 7))
    call(ranks[1], "MPI_Irecv", 19, 21, ("mpi_irecv_request", 8))
    call(ranks[1], "MPI_Test", 22, 24, ("mpi_request_test", 8))
    call(ranks[1], "MPI_Wait", 50, 55, ("mpi_irecv", 0, world, 5, 100, 8))
    call(ranks[1], "MPI_Wait", 60, 65, ("mpi_irecv", 0, world, 5, 100, 7))

    # Rank 3 sends with one tag on two communicators, and rank 1 receives in the other order.
    call(ranks[3], "MPI_Send", 100, 102, ("mpi_send", 1, odd, 6, 8))
    call(ranks[3], "MPI_Send", 104, 106, ("mpi_send", 1, world, 6, 8))
    call(ranks[1], "MPI_Recv", 110, 112, ("mpi_recv", 3, world, 6, 8))
    call(ranks[1], "MPI_Recv", 114, 116, ("mpi_recv", 0, odd, 6, 8))

    # On an inter-communicator, a peer is a rank of the other group.
    call(ranks[0], "MPI_Send", 120, 122, ("mpi_send", 1, bridge, 0, 16))
    call(ranks[3], "MPI_Recv", 118, 125, ("mpi_recv", 0, bridge, 0, 16))

    # A matching probe takes the first message, so the receive after it gets the second.
    call(ranks[2], "MPI_Send", 130, 132, ("mpi_send", 0, world, 9, 24))
    call(ranks[2], "MPI_Send", 134, 136, ("mpi_send", 0, world, 9, 24))
    call(ranks[0], "MPI_Mprobe", 140, 142, ("mpi_probe", 2, world, 9, 77))
    call(ranks[0], "MPI_Recv", 144, 146, ("mpi_recv", 2, world, 9, 24))
    call(ranks[0], "MPI_Mrecv", 148, 150, ("mpi_mrecv", 77, 24))

    # A non-blocking collective is started before a barrier, and completed after it.
    for rank, half in zip(ranks, [even, odd, even, odd]):
        call(rank, "MPI_Iallreduce", 200, 202, ("non_blocking_collective_request", 3))
        call(rank, "MPI_Barrier", 210, 215, *collective(Op.BARRIER, world))
        call(
            rank,
            "MPI_Wait",
            220,
            225,
            ("non_blocking_collective_complete", Op.ALLREDUCE, world, NO_ROOT, 64, 64, 3),
        )
        call(rank, "MPI_Bcast", 230, 235, *collective(Op.BCAST, half, 0, 32))
        call(rank, "MPI_Barrier", 240, 242, *collective(Op.BARRIER, alone))
        fence = ("rma_collective_end", Op.BARRIER, otf2.RmaSyncLevel.PROCESS, window, NO_ROOT, 0, 0)
        call(rank, "MPI_Win_fence", 260, 265, ("rma_collective_begin",), fence)
    call(ranks[0], "MPI_Put", 250, 252, ("rma_put", window, 1, 4096, 1))
    call(ranks[0], "MPI_Win_lock", 270, 272, ("rma_request_lock", window, 1, 1, otf2.LockType.SHARED))

    # A write that is cut short. As in EZTrace's traces, its region is a plain function.
    posix = define.io_paradigm("POSIX", "POSIX", otf2.IoParadigmClass.SERIAL, otf2.IoParadigmFlag.OS)
    handle = define.io_handle("fd", define.io_regular_file("/data/out", scope=node), posix)
    span(ranks[0], "write", 300, 340, Paradigm.USER)
    log(
        ranks[0],
        301,
        "io_operation_begin",
        handle,
        otf2.IoOperationMode.WRITE,
        otf2.IoOperationFlag.NONE,
        900,
        1,
    )
    log(ranks[0], 339, "io_operation_complete", handle, 512, 1)

    # In a parallel region, the worker waits for a lock and the master for the barrier.
    log(ranks[2], 400, "thread_fork", Paradigm.OPENMP, 2)
    for thread, start, entered, acquired, turn, arrived in [
        (ranks[2], 402, 410, 411, 1, 450),
        (worker, 405, 420, 441, 2, 480),
    ]:
        log(thread, start - 1, "thread_team_begin", team)
        span(thread, "!$omp parallel", start, 490, Paradigm.OPENMP, Role.PARALLEL)
        span(thread, "!$omp critical", entered, acquired + 30, Paradigm.OPENMP, Role.CRITICAL)
        log(thread, acquired, "thread_acquire_lock", Paradigm.OPENMP, 4, turn)
        log(thread, acquired + 29, "thread_release_lock", Paradigm.OPENMP, 4, turn)
        span(thread, "!$omp implicit barrier", arrived, 485, Paradigm.OPENMP, Role.IMPLICIT_BARRIER)
        log(thread, 491, "thread_team_end", team)
    log(ranks[2], 492, "thread_join", Paradigm.OPENMP)

    # One thread posts a receive, and another that it starts completes it.
    call(ranks[1], "MPI_Irecv", 500, 502, ("mpi_irecv_request", 9))
    span(ranks[1], "pthread_create", 510, 515, Paradigm.PTHREAD, Role.THREAD_CREATE)
    log(ranks[1], 511, "thread_create", pthreads, 1)
    log(helper, 519, "thread_begin", pthreads, 1)
    call(helper, "MPI_Wait", 520, 560, ("mpi_irecv", 0, world, 1, 4, 9))
    log(helper, 561, "thread_end", pthreads, 1)
    span(ranks[1], "pthread_join", 530, 570, Paradigm.PTHREAD, Role.THREAD_WAIT)
    log(ranks[1], 569, "thread_wait", pthreads, 1)
    call(ranks[0], "MPI_Send", 550, 552, ("mpi_send", 1, world, 1, 4))

    # A copy on a GPU has no region. The metric is given as changes, in units of 1,024.
    log(stream, 600, "rma_get", window, 0, 2048, 5)
    log(stream, 640, "rma_op_complete_blocking", window, 5)
    span(ranks[3], "cuCtxSynchronize", 610, 645, Paradigm.CUDA, Role.WRAPPER)
    member = define.metric_member(
        "heap",
        metric_mode=otf2.MetricMode.RELATIVE_POINT,
        value_type=otf2.Type.INT64,
        base=otf2.Base.BINARY,
        exponent=10,
        unit="bytes",
    )
    heap = define.metric_class([member])
    for time, change in [(700, 3), (710, -1)]:
        log(ranks[3], time, "metric", heap, [change])

    for location, logged in events.items():
        writer = trace.event_writer_from_location(location)
        for time, method, fields in sorted(logged, key=lambda event: event[0]):
            getattr(writer, method)(time, *fields)
