//! The MPI functions that are recorded.
//!
//! A line has the name in C and in Fortran, the suffix of its form for large counts if that is taken too, its role and
//! its parameters. Only functions of MPI 3.1 are here: programs look for later ones to tell whether their library has
//! them. Where a form for large counts is missing, the plain one stands in.

use super::symbols::mpi_functions;

mpi_functions! {
    // Starting and ending
    Init init: Init(OnlyInC OnlyInC);
    Init_thread init_thread: Init(OnlyInC OnlyInC _ _);
    Finalize finalize: Finalize();

    // Point to point
    Send send "_c": Transfer(_ Count Type Destination Tag Comm);
    Bsend bsend "_c": Transfer(_ Count Type Destination Tag Comm);
    Ssend ssend "_c": Transfer(_ Count Type Destination Tag Comm);
    Rsend rsend "_c": Transfer(_ Count Type Destination Tag Comm);
    Isend isend "_c": Transfer(_ Count Type Destination Tag Comm NewRequest);
    Ibsend ibsend "_c": Transfer(_ Count Type Destination Tag Comm NewRequest);
    Issend issend "_c": Transfer(_ Count Type Destination Tag Comm NewRequest);
    Irsend irsend "_c": Transfer(_ Count Type Destination Tag Comm NewRequest);
    Recv recv "_c": Transfer(_ Count Type Source _ Comm Statuses);
    Irecv irecv "_c": Transfer(_ Count Type Source _ Comm NewRequest);
    Sendrecv sendrecv "_c": Transfer(_ Count Type Destination Tag _ OtherCount _ Source _ Comm Statuses);
    Sendrecv_replace sendrecv_replace "_c": Transfer(_ Count Type Destination Tag Source _ Comm Statuses);
    Send_init send_init "_c": Persistent(_ Count Type Destination Tag Comm NewRequest);
    Bsend_init bsend_init "_c": Persistent(_ Count Type Destination Tag Comm NewRequest);
    Ssend_init ssend_init "_c": Persistent(_ Count Type Destination Tag Comm NewRequest);
    Rsend_init rsend_init "_c": Persistent(_ Count Type Destination Tag Comm NewRequest);
    Recv_init recv_init "_c": Persistent(_ Count Type Source _ Comm NewRequest);
    Probe probe: Probe(_ _ _ _);
    Iprobe iprobe: Probe(_ _ _ Flag _);
    Mprobe mprobe: Probe(_ _ Comm NewMessage _);
    Improbe improbe: Probe(_ _ Comm Flag NewMessage _);
    Mrecv mrecv "_c": Transfer(_ Count Type Message Statuses);
    Imrecv imrecv "_c": Transfer(_ Count Type Message NewRequest);

    // Requests
    Start start: Start(Requests);
    Startall startall: Start(Length Requests);
    Wait wait: Wait(Requests Statuses);
    Waitall waitall: Wait(Length Requests Statuses);
    Waitany waitany: Wait(Length Requests Index Statuses);
    Waitsome waitsome: Wait(Length Requests Completed Indices Statuses);
    Test test: Test(Requests Flag Statuses);
    Testall testall: Test(Length Requests Flag Statuses);
    Testany testany: Test(Length Requests Index Flag Statuses);
    Testsome testsome: Test(Length Requests Completed Indices Statuses);
    Request_get_status request_get_status: Probe(_ Flag _);
    Request_free request_free: FreeRequest(Requests);
    Cancel cancel: Timed(_);

    // Collectives
    Barrier barrier: OneBlock(Comm);
    Ibarrier ibarrier: OneBlock(Comm NewRequest);
    Bcast bcast "_c": OneBlock(_ Count Type Root Comm);
    Ibcast ibcast "_c": OneBlock(_ Count Type Root Comm NewRequest);
    Reduce reduce "_c": OneBlock(_ _ Count Type _ Root Comm);
    Ireduce ireduce "_c": OneBlock(_ _ Count Type _ Root Comm NewRequest);
    Allreduce allreduce "_c": OneBlock(_ _ Count Type _ Comm);
    Iallreduce iallreduce "_c": OneBlock(_ _ Count Type _ Comm NewRequest);
    Scan scan "_c": OneBlock(_ _ Count Type _ Comm);
    Iscan iscan "_c": OneBlock(_ _ Count Type _ Comm NewRequest);
    Exscan exscan "_c": OneBlock(_ _ Count Type _ Comm);
    Iexscan iexscan "_c": OneBlock(_ _ Count Type _ Comm NewRequest);
    Gather gather "_c": OneBlock(_ Count Type _ RootCount RootType Root Comm);
    Igather igather "_c": OneBlock(_ Count Type _ RootCount RootType Root Comm NewRequest);
    Gatherv gatherv "_c": OneBlock(_ Count Type _ RootCounts OtherArray RootType Root Comm);
    Igatherv igatherv "_c": OneBlock(_ Count Type _ RootCounts OtherArray RootType Root Comm NewRequest);
    Scatter scatter "_c": OneBlock(_ RootCount RootType _ Count Type Root Comm);
    Iscatter iscatter "_c": OneBlock(_ RootCount RootType _ Count Type Root Comm NewRequest);
    Scatterv scatterv "_c": OneBlock(_ RootCounts OtherArray RootType _ Count Type Root Comm);
    Iscatterv iscatterv "_c": OneBlock(_ RootCounts OtherArray RootType _ Count Type Root Comm NewRequest);
    Allgather allgather "_c": OneBlock(_ OtherCount _ _ Count Type Comm);
    Iallgather iallgather "_c": OneBlock(_ OtherCount _ _ Count Type Comm NewRequest);
    Allgatherv allgatherv "_c": OneBlock(_ OtherCount _ _ Counts OtherArray Type Comm);
    Iallgatherv iallgatherv "_c": OneBlock(_ OtherCount _ _ Counts OtherArray Type Comm NewRequest);
    Alltoall alltoall "_c": AllBlocks(_ OtherCount _ _ Count Type Comm);
    Ialltoall ialltoall "_c": AllBlocks(_ OtherCount _ _ Count Type Comm NewRequest);
    Alltoallv alltoallv "_c": AllBlocks(_ SendArray SendArray _ _ Counts OtherArray Type Comm);
    Ialltoallv ialltoallv "_c": AllBlocks(_ SendArray SendArray _ _ Counts OtherArray Type Comm NewRequest);
    Alltoallw alltoallw "_c": AllBlocks(_ SendArray SendArray _ _ Counts OtherArray Types Comm);
    Ialltoallw ialltoallw "_c": AllBlocks(_ SendArray SendArray _ _ Counts OtherArray Types Comm NewRequest);
    Reduce_scatter reduce_scatter "_c": AllBlocks(_ _ Counts Type _ Comm);
    Ireduce_scatter ireduce_scatter "_c": AllBlocks(_ _ Counts Type _ Comm NewRequest);
    Reduce_scatter_block reduce_scatter_block "_c": AllBlocks(_ _ Count Type _ Comm);
    Ireduce_scatter_block ireduce_scatter_block "_c": AllBlocks(_ _ Count Type _ Comm NewRequest);
    Neighbor_allgather neighbor_allgather "_c": Neighbours(_ OtherCount _ _ Count Type Comm);
    Ineighbor_allgather ineighbor_allgather "_c": Neighbours(_ OtherCount _ _ Count Type Comm NewRequest);
    Neighbor_alltoall neighbor_alltoall "_c": Neighbours(_ OtherCount _ _ Count Type Comm);
    Ineighbor_alltoall ineighbor_alltoall "_c": Neighbours(_ OtherCount _ _ Count Type Comm NewRequest);
    Neighbor_allgatherv neighbor_allgatherv "_c": Neighbours(_ OtherCount _ _ Counts OtherArray Type Comm);
    Ineighbor_allgatherv ineighbor_allgatherv "_c": Neighbours(_ OtherCount _ _ Counts OtherArray Type Comm NewRequest);
    Neighbor_alltoallv neighbor_alltoallv "_c": Neighbours(_ SendArray SendArray _ _ Counts OtherArray Type Comm);
    Ineighbor_alltoallv ineighbor_alltoallv "_c": Neighbours(_ SendArray SendArray _ _ Counts OtherArray Type Comm NewRequest);
    Neighbor_alltoallw neighbor_alltoallw "_c": Neighbours(_ SendArray _ _ _ Counts _ Types Comm);
    Ineighbor_alltoallw ineighbor_alltoallw "_c": Neighbours(_ SendArray _ _ _ Counts _ Types Comm NewRequest);

    // Communicators
    Comm_dup comm_dup: Create(Comm NewComm);
    Comm_idup comm_idup: Create(Comm NewComm NewRequest);
    Comm_dup_with_info comm_dup_with_info: Create(Comm _ NewComm);
    Comm_create comm_create: Create(Comm _ NewComm);
    Cart_sub cart_sub: Create(Comm _ NewComm);
    Intercomm_merge intercomm_merge: Create(Comm _ NewComm);
    Comm_split comm_split: Create(Comm _ _ NewComm);
    Comm_split_type comm_split_type: Create(Comm _ _ _ NewComm);
    Cart_create cart_create: Create(Comm _ _ _ _ NewComm);
    Graph_create graph_create: Create(Comm _ _ _ _ NewComm);
    Dist_graph_create dist_graph_create: Create(Comm _ _ _ _ _ _ _ NewComm);
    Dist_graph_create_adjacent dist_graph_create_adjacent: Create(Comm _ _ _ _ _ _ _ _ NewComm);
    Comm_create_group comm_create_group: Join(_ _ _ NewComm);
    Intercomm_create intercomm_create: Join(_ _ _ _ _ NewComm);
    Comm_free comm_free: Free(OldComm);
    Comm_disconnect comm_disconnect: Free(OldComm);

    // One-sided calls
    Win_create win_create "_c": Create(_ _ OtherCount _ Comm NewWindow);
    Win_allocate win_allocate "_c": Create(_ OtherCount _ Comm _ NewWindow);
    Win_allocate_shared win_allocate_shared "_c": Create(_ OtherCount _ Comm _ NewWindow);
    Win_create_dynamic win_create_dynamic: Create(_ Comm NewWindow);
    Win_free win_free: Free(OldWindow);
    Win_fence win_fence: OneBlock(_ Window);
    Put put "_c": Access(_ Count Type Destination _ OtherCount _ Window);
    Get get "_c": Access(_ Count Type Destination _ OtherCount _ Window);
    Rput rput "_c": Access(_ Count Type Destination _ OtherCount _ Window _);
    Rget rget "_c": Access(_ Count Type Destination _ OtherCount _ Window _);
    Accumulate accumulate "_c": Access(_ Count Type Destination _ OtherCount _ _ Window);
    Raccumulate raccumulate "_c": Access(_ Count Type Destination _ OtherCount _ _ Window _);
    Get_accumulate get_accumulate "_c": Access(_ OtherCount _ _ Count Type Destination _ OtherCount _ _ Window);
    Rget_accumulate rget_accumulate "_c": Access(_ OtherCount _ _ Count Type Destination _ OtherCount _ _ Window _);
    Fetch_and_op fetch_and_op: Access(_ _ Type Destination _ _ Window);
    Compare_and_swap compare_and_swap: Access(_ _ _ Type Destination _ Window);
    Win_lock win_lock: Timed(_ _ _ _);
    Win_post win_post: Timed(_ _ _);
    Win_start win_start: Timed(_ _ _);
    Win_unlock win_unlock: Timed(_ _);
    Win_lock_all win_lock_all: Timed(_ _);
    Win_flush win_flush: Timed(_ _);
    Win_flush_local win_flush_local: Timed(_ _);
    Win_unlock_all win_unlock_all: Timed(_);
    Win_flush_all win_flush_all: Timed(_);
    Win_flush_local_all win_flush_local_all: Timed(_);
    Win_sync win_sync: Timed(_);
    Win_complete win_complete: Timed(_);
    Win_wait win_wait: Timed(_);
    Win_test win_test: Probe(_ Flag);

    // Files
    File_open file_open: Create(Comm Text _ _ NewFile);
    File_close file_close: Free(OldFile);
    File_delete file_delete: Timed(Text _);
    File_set_view file_set_view: Timed(_ _ _ _ Text _);
    File_set_size file_set_size: Timed(_ _);
    File_preallocate file_preallocate: Timed(_ _);
    File_sync file_sync: Timed(_);
    File_read file_read "_c": Access(_ _ Count Type _);
    File_read_all file_read_all "_c": Access(_ _ Count Type _);
    File_read_shared file_read_shared "_c": Access(_ _ Count Type _);
    File_read_ordered file_read_ordered "_c": Access(_ _ Count Type _);
    File_iread file_iread "_c": Access(_ _ Count Type _);
    File_iread_all file_iread_all "_c": Access(_ _ Count Type _);
    File_iread_shared file_iread_shared "_c": Access(_ _ Count Type _);
    File_read_at file_read_at "_c": Access(_ _ _ Count Type _);
    File_read_at_all file_read_at_all "_c": Access(_ _ _ Count Type _);
    File_iread_at file_iread_at "_c": Access(_ _ _ Count Type _);
    File_iread_at_all file_iread_at_all "_c": Access(_ _ _ Count Type _);
    File_read_all_begin file_read_all_begin "_c": Access(_ _ Count Type);
    File_read_ordered_begin file_read_ordered_begin "_c": Access(_ _ Count Type);
    File_read_at_all_begin file_read_at_all_begin "_c": Access(_ _ _ Count Type);
    File_read_all_end file_read_all_end: Timed(_ _ _);
    File_read_ordered_end file_read_ordered_end: Timed(_ _ _);
    File_read_at_all_end file_read_at_all_end: Timed(_ _ _);
    File_write file_write "_c": Access(_ _ Count Type _);
    File_write_all file_write_all "_c": Access(_ _ Count Type _);
    File_write_shared file_write_shared "_c": Access(_ _ Count Type _);
    File_write_ordered file_write_ordered "_c": Access(_ _ Count Type _);
    File_iwrite file_iwrite "_c": Access(_ _ Count Type _);
    File_iwrite_all file_iwrite_all "_c": Access(_ _ Count Type _);
    File_iwrite_shared file_iwrite_shared "_c": Access(_ _ Count Type _);
    File_write_at file_write_at "_c": Access(_ _ _ Count Type _);
    File_write_at_all file_write_at_all "_c": Access(_ _ _ Count Type _);
    File_iwrite_at file_iwrite_at "_c": Access(_ _ _ Count Type _);
    File_iwrite_at_all file_iwrite_at_all "_c": Access(_ _ _ Count Type _);
    File_write_all_begin file_write_all_begin "_c": Access(_ _ Count Type);
    File_write_ordered_begin file_write_ordered_begin "_c": Access(_ _ Count Type);
    File_write_at_all_begin file_write_at_all_begin "_c": Access(_ _ _ Count Type);
    File_write_all_end file_write_all_end: Timed(_ _ _);
    File_write_ordered_end file_write_ordered_end: Timed(_ _ _);
    File_write_at_all_end file_write_at_all_end: Timed(_ _ _);
}
