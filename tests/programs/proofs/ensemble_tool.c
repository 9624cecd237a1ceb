/* A PMPI tool that gives each pair of ranks an MPI_COMM_WORLD of its own. With LOOKS_UP it finds MPI's
 * functions by dlsym(), and so calls them past the recorder. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>

#ifdef LOOKS_UP
#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#else
#define NEXT(name) P##name
#endif

int member;
static MPI_Comm pair;

static MPI_Comm mapped(MPI_Comm comm) { return comm == MPI_COMM_WORLD ? pair : comm; }

int MPI_Init(int* count, char*** arguments) {
  int rank = 0;
  const int result = NEXT(MPI_Init)(count, arguments);
  NEXT(MPI_Comm_rank)(MPI_COMM_WORLD, &rank);
  member = rank / 2;
  NEXT(MPI_Comm_split)(MPI_COMM_WORLD, member, rank, &pair);
  return result;
}

int MPI_Comm_rank(MPI_Comm comm, int* rank) { return NEXT(MPI_Comm_rank)(mapped(comm), rank); }

int MPI_Send(const void* buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) {
  return NEXT(MPI_Send)(buffer, count, type, peer, tag, mapped(comm));
}

int MPI_Recv(void* buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
             MPI_Status* status) {
  return NEXT(MPI_Recv)(buffer, count, type, peer, tag, mapped(comm), status);
}
