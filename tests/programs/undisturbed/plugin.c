/* A library to load or preload. */
int plugin_answer(void) { return 42; }
