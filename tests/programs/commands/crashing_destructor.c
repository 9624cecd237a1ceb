/* A library that crashes after all exit handlers have run, the recorder's included. */
#include <stdlib.h>

static int* volatile registry = (int*)0x1234560;

static void unregister(int status, void* unused) {
  *registry = status + (unused != NULL); /* here: destructor */
}

/* This constructor runs before the recorder's, so its exit handler runs later. */
__attribute__((constructor)) static void register_plugin(void) { on_exit(unregister, NULL); }
