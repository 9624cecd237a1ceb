/* Stands between the recorder and MPI for errno_kept.c. Each of its functions adds one to errno, also those
 * that the recorder calls on its own behalf. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>

typedef int Function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

#define PASS(name)                                                                                      \
  int name(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g) { \
    const int before = errno;                                                                           \
    const int result = ((Function*)dlsym(RTLD_NEXT, #name))(a, b, c, d, e, f, g);                       \
    errno = before + 1;                                                                                 \
    return result;                                                                                      \
  }

PASS(MPI_Isend)
PASS(MPI_Irecv)
PASS(MPI_Waitall)
PASS(MPI_Bcast)
PASS(PMPI_Type_size_x)
PASS(PMPI_Test_cancelled)
PASS(PMPI_Error_string)
