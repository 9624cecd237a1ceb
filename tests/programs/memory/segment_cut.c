/* The last rank cuts its UCX segments short, and leaves MPI alone from then on. Rank 0 still sends to it. */
#include <dirent.h>
#include <fcntl.h>
#include <string.h>

#include "../scenario.h"

static void cut_segments(void) {
  DIR* descriptors = opendir("/proc/self/fd");
  for (const struct dirent* entry = NULL; (entry = readdir(descriptors)) != NULL;) {
    char target[256] = "";
    if (readlinkat(dirfd(descriptors), entry->d_name, target, sizeof target - 1) > 0 &&
        strstr(target, "ucx_shm_posix"))
      CHECK(ftruncate(atoi(entry->d_name), 0) == 0); /* here: cause */
  }
}

int main(void) {
  const int rank = start(), last = size_of(MPI_COMM_WORLD) - 1;
  int word = 0;
  for (int round = 0; round < 4 && (rank == 0 || rank == last); round++)
    MPI_Sendrecv_replace(&word, 1, MPI_INT, last - rank, 0, last - rank, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
  /* Files order the ranks, because the last rank's own memory is about to go. The others may still be
   * attaching it, in MPI_Init. */
  char quiet[32];
  if (rank == last) {
    for (int other = 0; other < last; other++) {
      snprintf(quiet, sizeof quiet, "quiet%d", other);
      while (access(quiet, F_OK) != 0) usleep(1000);
    }
    cut_segments();
    close(creat("cut", 0600));
    pause();
  }
  snprintf(quiet, sizeof quiet, "quiet%d", rank);
  close(creat(quiet, 0600));
  if (rank != 0) pause();
  while (access("cut", F_OK) != 0) usleep(1000);
  MPI_Send(&word, 1, MPI_INT, last, 1, MPI_COMM_WORLD);
  return MPI_Finalize();
}
