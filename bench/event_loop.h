/* Times a loop of events in one thread or more, and prints the nanoseconds that a thread takes for each. */
#pragma once

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { EVENTS = 5000000, MOST_THREADS = 2 };

static inline int time_events(int count, char** arguments, void* (*loop)(void*)) {
  const long threads = count == 2 ? strtol(arguments[1], NULL, 10) : 0;
  if (threads < 1 || threads > MOST_THREADS) return fputs("give 1 or 2 threads\n", stderr), 2;
  pthread_t ids[MOST_THREADS];
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (long i = 0; i < threads; i++) pthread_create(&ids[i], NULL, loop, NULL);
  for (long i = 0; i < threads; i++) pthread_join(ids[i], NULL);
  clock_gettime(CLOCK_MONOTONIC, &end);
  printf("figure %f\n", ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
                            (double)EVENTS);
  return 0;
}
