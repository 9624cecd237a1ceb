/* A library for library_host.c, built twice. With FIRST it is the one that is loaded first. */
#ifdef FIRST
int counter = 7;
int settings(void) { return 1; }
int scale(const int* factor) { return *factor; }
#else
int settings[8];
int scale(const int* factor) { return factor != 0 ? *factor : 1; }
void configure(void) { settings[2] = 1; /* here: write */ }
int scale_by_default(void) { return scale(0); /* here: call */ }
#endif
