/* A library that crashes while it is loaded. */
static int* volatile registry = (int*)0x1234560;

__attribute__((constructor)) static void register_plugin(void) { *registry = 1; /* here: constructor */ }
