/* Every collective call on a file. */
#include "tour.h"

static void write_everywhere(MPI_File file, const int* value, MPI_Offset place) {
  MPI_Request request;
  MPI_File_write_all(file, value, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_write_all_begin(file, value, 1, MPI_INT);
  MPI_File_write_all_end(file, value, MPI_STATUS_IGNORE);
  MPI_File_iwrite_all(file, value, 1, MPI_INT, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_File_write_ordered(file, value, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_write_ordered_begin(file, value, 1, MPI_INT);
  MPI_File_write_ordered_end(file, value, MPI_STATUS_IGNORE);
  MPI_File_write_at_all_begin(file, place, value, 1, MPI_INT);
  MPI_File_write_at_all_end(file, value, MPI_STATUS_IGNORE);
  MPI_File_iwrite_at_all(file, place, value, 1, MPI_INT, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_File_write_at_all(file, place, value, 1, MPI_INT, MPI_STATUS_IGNORE);
}

static void read_everywhere(MPI_File file, int* value, MPI_Offset place) {
  MPI_Request request;
  MPI_File_read_all(file, value, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_read_all_begin(file, value, 1, MPI_INT);
  MPI_File_read_all_end(file, value, MPI_STATUS_IGNORE);
  MPI_File_iread_all(file, value, 1, MPI_INT, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_File_read_ordered(file, value, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_read_ordered_begin(file, value, 1, MPI_INT);
  MPI_File_read_ordered_end(file, value, MPI_STATUS_IGNORE);
  MPI_File_read_at_all_begin(file, place, value, 1, MPI_INT);
  MPI_File_read_at_all_end(file, value, MPI_STATUS_IGNORE);
  MPI_File_iread_at_all(file, place, value, 1, MPI_INT, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_File_read_at_all(file, place, value, 1, MPI_INT, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const int rank = rank_in(MPI_COMM_WORLD);
  int value = -1;
  MPI_File file;
  MPI_Info hints;
  MPI_Info_create(&hints);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  MPI_File_open(MPI_COMM_WORLD, "tour.dat", MPI_MODE_CREATE | MPI_MODE_RDWR, hints, &file);
  MPI_File_set_info(file, hints);
  MPI_File_preallocate(file, 128);
  MPI_File_set_size(file, 256);
  MPI_File_set_atomicity(file, 0);
  MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", hints);
  write_everywhere(file, &rank, 32 + rank);
  MPI_File_sync(file);
  MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
  read_everywhere(file, &value, 32 + rank);
  CHECK(value == rank);
  MPI_File_close(&file);
  MPI_Info_free(&hints);
  return end_tour(argc);
}
