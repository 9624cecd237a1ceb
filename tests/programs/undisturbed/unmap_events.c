/* unmap_events ucx|opal: listens as a registration cache does, and prints which releases it heard of. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <ucm/api/ucm.h>

#include "../handshake.h"

enum { kBytes = 64 << 20 };

typedef void OpalListener(void* address, size_t bytes, void* data, bool from_alloc);

static volatile uintptr_t watched;
static volatile bool heard;

static void on_release(void* address, size_t bytes, void* data, bool from_alloc) {
  (void)data;
  (void)from_alloc;
  if (watched - (uintptr_t)address < bytes) heard = true;
}

static void on_ucx_event(ucm_event_type_t type, ucm_event_t* event, void* data) {
  (void)type;
  on_release(event->vm_unmapped.address, event->vm_unmapped.size, data, false);
}

static bool listen_to_ucx(void) {
  void* library = dlopen("libucm.so.0", RTLD_NOW | RTLD_NOLOAD);
  __typeof__(&ucm_set_event_handler) listen = dlsym(library, "ucm_set_event_handler");
  return listen != NULL && listen(UCM_EVENT_VM_UNMAPPED, 0, on_ucx_event, NULL) == UCS_OK;
}

static bool listen_to_opal(void) {
  int (*listen)(OpalListener*, void*) = dlsym(dlopen(NULL, RTLD_NOW), "opal_mem_hooks_register_release");
  return listen != NULL && listen(on_release, NULL) == 0;
}

static void* watch(void* block) {
  watched = (uintptr_t)block;
  heard = false;
  return block;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  if (!(strcmp(argv[1], "ucx") == 0 ? listen_to_ucx() : listen_to_opal())) SAY("cannot listen\n");
  munmap(watch(mmap(NULL, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)), kBytes);
  const bool heard_munmap = heard;
  free(watch(malloc(kBytes)));
  SAY("munmap %s, free %s\n", heard_munmap ? "heard" : "missed", heard ? "heard" : "missed");
  MPI_Finalize();
  return 0;
}
