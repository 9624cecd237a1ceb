/* Two parents spawn two children, and the two worlds then meet a second time through a port. */
#include "../scenario.h"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  char port[MPI_MAX_PORT_NAME] = "";
  const int leads = rank_in(MPI_COMM_WORLD) == 0;
  MPI_Comm family, second, everyone;
  MPI_Comm_get_parent(&family);
  const int is_child = family != MPI_COMM_NULL;
  if (is_child) {
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, family);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &second);
  } else {
    char* programs[] = {argv[0], argv[0]};
    const int counts[] = {1, 1};
    const MPI_Info hints[] = {MPI_INFO_NULL, MPI_INFO_NULL};
    MPI_Comm_spawn_multiple(2, programs, MPI_ARGVS_NULL, counts, hints, 0, MPI_COMM_WORLD, &family,
                            MPI_ERRCODES_IGNORE);
    if (leads) MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, leads ? MPI_ROOT : MPI_PROC_NULL, family);
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &second);
  }
  MPI_Intercomm_merge(second, is_child, &everyone);
  MPI_Barrier(everyone);
  MPI_Comm_free(&everyone);
  MPI_Comm_disconnect(&second);
  MPI_Comm_disconnect(&family);
  return MPI_Finalize();
}
