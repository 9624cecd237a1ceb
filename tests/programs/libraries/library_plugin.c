/* A library for library_host.c, built twice. With FIRST it is the one that is loaded first. */
#ifdef FIRST
int counter = 7;
char spare[1 << 24]; /* a later, smaller library takes the top of the range, far from `counter` */
int settings(void) { return 1; }
int scale(const int* factor) { return *factor; /* here: fault */ }
#ifdef JOINS
extern int* registered;
__attribute__((constructor)) static void join(void) { registered = &counter; }
#endif
#else
#ifdef JOINS
extern int* registered;
__attribute__((constructor)) static void join(void) { ++*registered; /* here: constructor */ }
#endif
int settings[8];
int scale(const int* factor) { return factor != 0 ? *factor : 1; }
void configure(void) { settings[2] = 1; /* here: write */ }
int scale_by_default(void) { return scale(0); /* here: call */ }
#endif
