/* A rank with nothing to write leaves out a collective write of HDF5. */
#include "../scenario.h"

#include <hdf5/openmpi/hdf5.h>

int main(void) {
  const int rank = start();
  static double part[1000];
  const hid_t access = H5Pcreate(H5P_FILE_ACCESS), transfer = H5Pcreate(H5P_DATASET_XFER);
  H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
  H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE);
  const hsize_t count = 1000, all = count * size_of(MPI_COMM_WORLD), first = count * rank;
  const hid_t file = H5Fcreate("field.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access);
  const hid_t whole = H5Screate_simple(1, &all, NULL), mine = H5Screate_simple(1, &count, NULL);
  const hid_t field =
      H5Dcreate2(file, "field", H5T_NATIVE_DOUBLE, whole, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  H5Sselect_hyperslab(whole, H5S_SELECT_SET, &first, NULL, &count, NULL);
  if (rank != 2) H5Dwrite(field, H5T_NATIVE_DOUBLE, mine, whole, transfer, part); /* here: write */
  H5Dclose(field);
  H5Fclose(file); /* here: close */
  MPI_Finalize();
  return 0;
}
