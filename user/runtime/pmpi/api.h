/* SPDX-License-Identifier: GPL-2.0-only */
/* What a plug-in uses of MPI. It links none, so that it fits any library of its ABI. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

/* clang-format off */
#define API_FUNCTIONS(F) \
	F(Cartdim_get) F(Comm_create_keyval) F(Comm_dup) F(Comm_free) F(Comm_get_attr) \
	F(Comm_group) F(Comm_rank) F(Comm_remote_group) F(Comm_set_attr) F(Comm_size) \
	F(Comm_test_inter) F(Dist_graph_neighbors_count) F(Gather) F(Get_elements_x) \
	F(Graph_neighbors_count) F(Group_free) F(Group_size) F(Group_translate_ranks) F(Recv) \
	F(Scatter) F(Bcast) F(Send) F(Test_cancelled) F(Topo_test) F(Type_size_x)
/* clang-format on */

extern struct api {
#define MEMBER(Name) __typeof__ (&PMPI_##Name)(Name);
	API_FUNCTIONS(MEMBER)
#undef MEMBER
	MPI_Comm world, self, no_comm;
	MPI_Datatype byte, int64, no_type;
	MPI_Request no_request;
} mpi;

/* Returns NULL, or a symbol that the library lacks. */
const char *api_load(void *library);

/* One that MPI gives to every operation that was complete at once, so it identifies none. */
bool api_is_shared_request(MPI_Request request);
