/* Every way to make a communicator within one world. Each is used and freed, so that handles are reused. */
#include "tour.h"

static void use(MPI_Comm* comm) {
  if (*comm == MPI_COMM_NULL) return;
  MPI_Barrier(*comm);
  MPI_Comm_free(comm);
}

static void subsets(int rank) {
  const int members[] = {3, 1};
  MPI_Group pair = group_of(2, members);
  MPI_Request request;
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_name(comm, "copy");
  use(&comm);
  MPI_Comm_dup_with_info(MPI_COMM_WORLD, MPI_INFO_NULL, &comm);
  use(&comm);
  MPI_Comm_idup(MPI_COMM_WORLD, &comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  use(&comm);
  MPI_Comm_split(MPI_COMM_WORLD, rank == 0 ? MPI_UNDEFINED : rank % 2, -rank, &comm);
  use(&comm);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
  use(&comm);
  MPI_Comm_create(MPI_COMM_WORLD, pair, &comm);
  use(&comm);
  if (rank % 2 == 1) MPI_Comm_create_group(MPI_COMM_WORLD, pair, 1, &comm);
  use(&comm);
  MPI_Group_free(&pair);
}

static void topologies(int rank) {
  const int extents[] = {2, 2}, periodic[] = {0, 1}, kept[] = {1, 0};
  const int ends[] = {1, 2, 3, 4}, edges[] = {1, 0, 3, 2};
  const int left = neighbour(-1), right = neighbour(1), one = 1;
  MPI_Comm grid, comm;
  MPI_Cart_create(MPI_COMM_WORLD, 2, extents, periodic, 1, &grid);
  MPI_Cart_sub(grid, kept, &comm);
  use(&grid);
  use(&comm);
  MPI_Graph_create(MPI_COMM_WORLD, RANKS, ends, edges, 0, &comm);
  use(&comm);
  /* On a fresh parent: after two dozen nonblocking collectives, Open MPI's tags for those meet its tags for
   * the edges, and this call may hang (open-mpi/ompi#13918). */
  MPI_Comm fresh;
  MPI_Comm_dup(MPI_COMM_WORLD, &fresh);
  MPI_Dist_graph_create(fresh, 1, &rank, &one, &right, &one, MPI_INFO_NULL, 0, &comm);
  use(&fresh);
  use(&comm);
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &left, &one, 1, &right, &one, MPI_INFO_NULL, 0, &comm);
  use(&comm);
}

static void intercommunicators(int rank) {
  MPI_Comm bridge = even_to_odd("bridge"), comm;
  int value = rank;
  MPI_Sendrecv_replace(&value, 1, MPI_INT, rank / 2, 0, rank / 2, 0, bridge, MPI_STATUS_IGNORE);
  CHECK(value == (rank ^ 1));
  /* One root, which each rank has to name in its own way. */
  const int roots[RANKS] = {MPI_PROC_NULL, 1, MPI_ROOT, 1};
  MPI_Bcast(&value, 1, MPI_INT, roots[rank], bridge);
  /* The two sides may send different amounts. */
  int out[2] = {0}, in[4];
  MPI_Allgather(out, 1 + rank % 2, MPI_INT, in, 2 - rank % 2, MPI_INT, bridge);
  MPI_Comm_dup(bridge, &comm);
  use(&comm);
  MPI_Intercomm_merge(bridge, rank % 2, &comm);
  use(&comm);
  use(&bridge);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const int rank = rank_in(MPI_COMM_WORLD);
  subsets(rank);
  topologies(rank);
  intercommunicators(rank);
  return end_tour(argc);
}
