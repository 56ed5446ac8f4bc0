/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The MPI calls that are wrapped: all that transfer data or can block.
 *
 *	CALL(C name, Fortran name, enum shape, enum hprof_collective, an enum role for each
 *argument)
 *
 * COUNTED is the same, for a call that MPI 4 also has with 64-bit counts, as NAME_c. The build
 * checks the number of arguments against each mpi.h.
 */
/* clang-format off */
#define OUT _, SEND_COUNT, SEND_TYPE
#define IN _, RECEIVE_COUNT, RECEIVE_TYPE
#define OUT_V _, SEND_COUNTS, _, SEND_TYPE
#define IN_V _, RECEIVE_COUNTS, _, RECEIVE_TYPE
#define OUT_W _, SEND_COUNTS, _, SEND_TYPES
#define IN_W _, RECEIVE_COUNTS, _, RECEIVE_TYPES
#define REDUCED _, _, SEND_COUNT, SEND_TYPE, _
#define TO DESTINATION, TAG

#define SENDS(Name, name, Iname, iname) \
	COUNTED(Name, name, TRANSFER, OTHER, OUT, TO, COMM) \
	COUNTED(Iname, iname, TRANSFER, OTHER, OUT, TO, COMM, NEW_REQUEST) \
	COUNTED(Name##_init, name##_init, PERSISTENT, OTHER, OUT, TO, COMM, NEW_REQUEST)

#define BOTH(KIND, Name, name, operation, ...) \
	KIND(Name, name, COLLECTIVE, operation, __VA_ARGS__) \
	KIND(I##name, i##name, COLLECTIVE, operation, __VA_ARGS__, NEW_REQUEST)

#define TIMED(Name, name, ...) CALL(Name, name, TIME_ONLY, OTHER, __VA_ARGS__)
#define TIMED_C(Name, name, ...) COUNTED(Name, name, TIME_ONLY, OTHER, __VA_ARGS__)

#define FILE_ACCESS(verb) \
	TIMED_C(File_##verb, file_##verb, _, _, _, _, _) \
	TIMED_C(File_##verb##_all, file_##verb##_all, _, _, _, _, _) \
	TIMED_C(File_##verb##_shared, file_##verb##_shared, _, _, _, _, _) \
	TIMED_C(File_##verb##_at, file_##verb##_at, _, _, _, _, _, _) \
	TIMED_C(File_##verb##_at_all, file_##verb##_at_all, _, _, _, _, _, _)

#define FILE_IN_STEPS(verb) \
	TIMED_C(File_##verb##_ordered, file_##verb##_ordered, _, _, _, _, _) \
	TIMED_C(File_##verb##_ordered_begin, file_##verb##_ordered_begin, _, _, _, _) \
	TIMED_C(File_##verb##_all_begin, file_##verb##_all_begin, _, _, _, _) \
	TIMED_C(File_##verb##_at_all_begin, file_##verb##_at_all_begin, _, _, _, _, _) \
	TIMED(File_##verb##_ordered_end, file_##verb##_ordered_end, _, _, _) \
	TIMED(File_##verb##_all_end, file_##verb##_all_end, _, _, _) \
	TIMED(File_##verb##_at_all_end, file_##verb##_at_all_end, _, _, _)

CALL(Init, init, INIT, CREATE, _, _)
CALL(Init_thread, init_thread, INIT, CREATE, _, _, _, _)
CALL(Finalize, finalize, FINALIZE, FREE, NOTHING)
CALL(Abort, abort, ABORT, OTHER, _, CODE)

SENDS(Send, send, Isend, isend)
SENDS(Bsend, bsend, Ibsend, ibsend)
SENDS(Ssend, ssend, Issend, issend)
SENDS(Rsend, rsend, Irsend, irsend)
COUNTED(Recv, recv, TRANSFER, OTHER, IN, SOURCE, _, COMM, STATUS)
COUNTED(Irecv, irecv, TRANSFER, OTHER, IN, SOURCE, _, COMM, NEW_REQUEST)
COUNTED(Recv_init, recv_init, PERSISTENT, OTHER, IN, SOURCE, _, COMM, NEW_REQUEST)
COUNTED(Sendrecv, sendrecv, TRANSFER, OTHER, OUT, TO, IN, SOURCE, _, COMM, STATUS)
COUNTED(Sendrecv_replace, sendrecv_replace, TRANSFER, OTHER, OUT, TO, SOURCE, _, COMM, STATUS)
TIMED(Probe, probe, _, _, _, _)
TIMED(Iprobe, iprobe, _, _, _, _, _)
CALL(Mprobe, mprobe, MATCH, OTHER, SOURCE, _, COMM, MESSAGE, _)
CALL(Improbe, improbe, MATCH, OTHER, SOURCE, _, COMM, FLAG, MESSAGE, _)
COUNTED(Mrecv, mrecv, MATCHED, OTHER, IN, MESSAGE, STATUS)
COUNTED(Imrecv, imrecv, MATCHED, OTHER, IN, MESSAGE, NEW_REQUEST)
TIMED_C(Buffer_detach, buffer_detach, _, _)

CALL(Start, start, START, OTHER, REQUESTS)
CALL(Startall, startall, START, OTHER, LENGTH, REQUESTS)
CALL(Wait, wait, COMPLETE, OTHER, REQUESTS, STATUS)
CALL(Waitall, waitall, COMPLETE, OTHER, LENGTH, REQUESTS, STATUSES)
CALL(Waitany, waitany, COMPLETE, OTHER, LENGTH, REQUESTS, INDICES, STATUS)
CALL(Waitsome, waitsome, COMPLETE, OTHER, LENGTH, REQUESTS, DONE_COUNT, INDICES, STATUSES)
CALL(Test, test, COMPLETE, OTHER, REQUESTS, FLAG, STATUS)
CALL(Testall, testall, COMPLETE, OTHER, LENGTH, REQUESTS, FLAG, STATUSES)
CALL(Testany, testany, COMPLETE, OTHER, LENGTH, REQUESTS, INDICES, FLAG, STATUS)
CALL(Testsome, testsome, COMPLETE, OTHER, LENGTH, REQUESTS, DONE_COUNT, INDICES, STATUSES)
CALL(Request_free, request_free, FORGET, OTHER, REQUESTS)
TIMED(Request_get_status, request_get_status, _, _, _)
TIMED(Cancel, cancel, _)

BOTH(CALL, Barrier, barrier, BARRIER, COMM)
BOTH(COUNTED, Bcast, bcast, BCAST, OUT, ROOT, COMM)
BOTH(COUNTED, Gather, gather, GATHER, OUT, IN, ROOT, COMM)
BOTH(COUNTED, Gatherv, gatherv, GATHERV, OUT, IN_V, ROOT, COMM)
BOTH(COUNTED, Scatter, scatter, SCATTER, OUT, IN, ROOT, COMM)
BOTH(COUNTED, Scatterv, scatterv, SCATTERV, OUT_V, IN, ROOT, COMM)
BOTH(COUNTED, Allgather, allgather, ALLGATHER, OUT, IN, COMM)
BOTH(COUNTED, Allgatherv, allgatherv, ALLGATHERV, OUT, IN_V, COMM)
BOTH(COUNTED, Alltoall, alltoall, ALLTOALL, OUT, IN, COMM)
BOTH(COUNTED, Alltoallv, alltoallv, ALLTOALLV, OUT_V, IN_V, COMM)
BOTH(COUNTED, Alltoallw, alltoallw, ALLTOALLW, OUT_W, IN_W, COMM)
BOTH(COUNTED, Reduce, reduce, REDUCE, REDUCED, ROOT, COMM)
BOTH(COUNTED, Allreduce, allreduce, ALLREDUCE, REDUCED, COMM)
BOTH(COUNTED, Reduce_scatter, reduce_scatter, REDUCE_SCATTER, _, _, SEND_COUNTS, SEND_TYPE, _, COMM)
BOTH(COUNTED, Reduce_scatter_block, reduce_scatter_block, REDUCE_SCATTER_BLOCK, REDUCED, COMM)
BOTH(COUNTED, Scan, scan, SCAN, REDUCED, COMM)
BOTH(COUNTED, Exscan, exscan, EXSCAN, REDUCED, COMM)
BOTH(COUNTED, Neighbor_allgather, neighbor_allgather, NEIGHBOR, _, SHARED_COUNT, SEND_TYPE, IN, COMM)
BOTH(COUNTED, Neighbor_allgatherv, neighbor_allgatherv, NEIGHBOR,
     _, SHARED_COUNT, SEND_TYPE, IN_V, COMM)
BOTH(COUNTED, Neighbor_alltoall, neighbor_alltoall, NEIGHBOR, OUT, IN, COMM)
BOTH(COUNTED, Neighbor_alltoallv, neighbor_alltoallv, NEIGHBOR, OUT_V, IN_V, COMM)
BOTH(COUNTED, Neighbor_alltoallw, neighbor_alltoallw, NEIGHBOR, OUT_W, IN_W, COMM)

CALL(Comm_dup, comm_dup, DERIVE, CREATE, COMM, NEW_COMM)
CALL(Comm_dup_with_info, comm_dup_with_info, DERIVE, CREATE, COMM, _, NEW_COMM)
CALL(Comm_idup, comm_idup, DERIVE, CREATE, COMM, NEW_COMM, NEW_REQUEST)
CALL(Comm_create, comm_create, DERIVE, CREATE, COMM, _, NEW_COMM)
CALL(Comm_split, comm_split, DERIVE, CREATE, COMM, _, _, NEW_COMM)
CALL(Comm_split_type, comm_split_type, DERIVE, CREATE, COMM, _, _, _, NEW_COMM)
CALL(Cart_create, cart_create, DERIVE, CREATE, COMM, _, _, _, _, NEW_COMM)
CALL(Cart_sub, cart_sub, DERIVE, CREATE, COMM, _, NEW_COMM)
CALL(Graph_create, graph_create, DERIVE, CREATE, COMM, _, _, _, _, NEW_COMM)
CALL(Dist_graph_create, dist_graph_create, DERIVE, CREATE, COMM, _, _, _, _, _, _, _, NEW_COMM)
CALL(Dist_graph_create_adjacent, dist_graph_create_adjacent, DERIVE, CREATE,
     COMM, _, _, _, _, _, _, _, _, NEW_COMM)
CALL(Intercomm_merge, intercomm_merge, DERIVE, CREATE, COMM, _, NEW_COMM)
CALL(Comm_create_group, comm_create_group, ASSEMBLE, CREATE, _, _, TAG, NEW_COMM)
CALL(Intercomm_create, intercomm_create, ASSEMBLE, CREATE, _, _, _, _, _, NEW_COMM)
CALL(Comm_free, comm_free, DISSOLVE, FREE, OLD_COMM)
CALL(Comm_disconnect, comm_disconnect, DISSOLVE, FREE, OLD_COMM)
CALL(Comm_set_name, comm_set_name, RENAME, OTHER, COMM, NAME)
TIMED(Comm_accept, comm_accept, _, _, _, _, _)
TIMED(Comm_connect, comm_connect, _, _, _, _, _)
TIMED(Comm_join, comm_join, _, _)
TIMED(Comm_spawn, comm_spawn, _, _, _, _, _, _, _, _)
TIMED(Comm_spawn_multiple, comm_spawn_multiple, _, _, _, _, _, _, _, _, _)

TIMED_C(Win_create, win_create, _, _, _, _, _, _)
TIMED_C(Win_allocate, win_allocate, _, _, _, _, _, _)
TIMED_C(Win_allocate_shared, win_allocate_shared, _, _, _, _, _, _)
TIMED(Win_create_dynamic, win_create_dynamic, _, _, _)
TIMED(Win_free, win_free, _)
TIMED(Win_fence, win_fence, _, _)
TIMED(Win_post, win_post, _, _, _)
TIMED(Win_start, win_start, _, _, _)
TIMED(Win_complete, win_complete, _)
TIMED(Win_wait, win_wait, _)
TIMED(Win_test, win_test, _, _)
TIMED(Win_lock, win_lock, _, _, _, _)
TIMED(Win_lock_all, win_lock_all, _, _)
TIMED(Win_unlock, win_unlock, _, _)
TIMED(Win_unlock_all, win_unlock_all, _)
TIMED(Win_flush, win_flush, _, _)
TIMED(Win_flush_all, win_flush_all, _)
TIMED(Win_flush_local, win_flush_local, _, _)
TIMED(Win_flush_local_all, win_flush_local_all, _)
TIMED(Win_sync, win_sync, _)
TIMED_C(Put, put, _, _, _, _, _, _, _, _)
TIMED_C(Get, get, _, _, _, _, _, _, _, _)
TIMED_C(Rput, rput, _, _, _, _, _, _, _, _, _)
TIMED_C(Rget, rget, _, _, _, _, _, _, _, _, _)
TIMED_C(Accumulate, accumulate, _, _, _, _, _, _, _, _, _)
TIMED_C(Raccumulate, raccumulate, _, _, _, _, _, _, _, _, _, _)
TIMED_C(Get_accumulate, get_accumulate, _, _, _, _, _, _, _, _, _, _, _, _)
TIMED_C(Rget_accumulate, rget_accumulate, _, _, _, _, _, _, _, _, _, _, _, _, _)
TIMED(Fetch_and_op, fetch_and_op, _, _, _, _, _, _, _)
TIMED(Compare_and_swap, compare_and_swap, _, _, _, _, _, _, _)

TIMED(File_open, file_open, _, _, _, _, _)
TIMED(File_close, file_close, _)
TIMED(File_delete, file_delete, _, _)
TIMED(File_sync, file_sync, _)
TIMED(File_preallocate, file_preallocate, _, _)
TIMED(File_set_size, file_set_size, _, _)
TIMED(File_set_info, file_set_info, _, _)
TIMED(File_set_atomicity, file_set_atomicity, _, _)
TIMED(File_set_view, file_set_view, _, _, _, _, _, _)
TIMED(File_seek_shared, file_seek_shared, _, _, _)
FILE_ACCESS(read)
FILE_ACCESS(write)
FILE_ACCESS(iread)
FILE_ACCESS(iwrite)
FILE_IN_STEPS(read)
FILE_IN_STEPS(write)

#undef CALL
#undef COUNTED
