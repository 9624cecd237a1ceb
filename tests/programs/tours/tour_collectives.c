/* Every collective, blocking and not. Arguments that count only at the root differ elsewhere, as they may. */
#include "tour.h"

/* Calls a collective, and then its nonblocking form. */
#define BOTH(blocking, nonblocking, ...)   \
  do {                                     \
    MPI_Request request;                   \
    blocking(__VA_ARGS__);                 \
    nonblocking(__VA_ARGS__, &request);    \
    MPI_Wait(&request, MPI_STATUS_IGNORE); \
  } while (0)

static const int ones[RANKS] = {1, 1, 1, 1}, places[RANKS] = {0, 1, 2, 3}, offsets[RANKS] = {0, 4, 8, 12};
static int out[RANKS] = {1, 1, 1, 1}, in[RANKS];

static void rooted(MPI_Comm comm, int root) {
  const int is_root = rank_in(comm) == root, count = is_root ? 1 : 0;
  MPI_Datatype type = is_root ? MPI_INT : MPI_DATATYPE_NULL;
  BOTH(MPI_Bcast, MPI_Ibcast, out, RANKS, MPI_INT, root, comm);
  BOTH(MPI_Scatter, MPI_Iscatter, out, count, type, in, 1, MPI_INT, root, comm);
  BOTH(MPI_Scatterv, MPI_Iscatterv, out, ones, places, type, in, 1, MPI_INT, root, comm);
  BOTH(MPI_Gather, MPI_Igather, is_root ? MPI_IN_PLACE : out, 1 - count, MPI_INT, in, count, type, root,
       comm);
  BOTH(MPI_Gatherv, MPI_Igatherv, out, 1, MPI_INT, in, ones, places, type, root, comm);
  BOTH(MPI_Reduce, MPI_Ireduce, out, in, 1, MPI_INT, MPI_SUM, root, comm);
  CHECK(!is_root || in[0] == RANKS);
}

static void symmetric(MPI_Comm comm) {
  const MPI_Datatype types[RANKS] = {MPI_INT, MPI_INT, MPI_INT, MPI_INT};
  BOTH(MPI_Barrier, MPI_Ibarrier, comm);
  BOTH(MPI_Allgather, MPI_Iallgather, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 1, MPI_INT, comm);
  BOTH(MPI_Allgatherv, MPI_Iallgatherv, out, 1, MPI_INT, in, ones, places, MPI_INT, comm);
  BOTH(MPI_Alltoall, MPI_Ialltoall, out, 1, MPI_INT, in, 1, MPI_INT, comm);
  BOTH(MPI_Alltoallv, MPI_Ialltoallv, out, ones, places, MPI_INT, in, ones, places, MPI_INT, comm);
  BOTH(MPI_Alltoallw, MPI_Ialltoallw, out, ones, offsets, types, in, ones, offsets, types, comm);
  BOTH(MPI_Reduce_scatter, MPI_Ireduce_scatter, out, in, ones, MPI_INT, MPI_SUM, comm);
  BOTH(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, out, in, 1, MPI_INT, MPI_SUM, comm);
  BOTH(MPI_Scan, MPI_Iscan, out, in, 1, MPI_INT, MPI_SUM, comm);
  BOTH(MPI_Exscan, MPI_Iexscan, out, in, 1, MPI_INT, MPI_SUM, comm);
  BOTH(MPI_Allreduce, MPI_Iallreduce, out, in, 1, MPI_INT, MPI_SUM, comm);
  CHECK(in[0] == RANKS);
}

static void neighbourhood(void) {
  const int size = RANKS, periodic = 1;
  const MPI_Aint bytes[] = {0, sizeof(int)};
  const MPI_Datatype types[] = {MPI_INT, MPI_INT};
  MPI_Comm ring;
  MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &periodic, 0, &ring);
  BOTH(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, out, 1, MPI_INT, in, 1, MPI_INT, ring);
  BOTH(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, out, 1, MPI_INT, in, ones, places, MPI_INT, ring);
  BOTH(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, out, 1, MPI_INT, in, 1, MPI_INT, ring);
  BOTH(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, out, ones, places, MPI_INT, in, ones, places, MPI_INT,
       ring);
  BOTH(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, out, ones, bytes, types, in, ones, bytes, types,
       ring);
  MPI_Comm_free(&ring);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  rooted(MPI_COMM_WORLD, 2);
  symmetric(MPI_COMM_WORLD);
  neighbourhood();
  return end_tour(argc);
}
