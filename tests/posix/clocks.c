/* Clocks, sleeps and random bytes. */

#include "show.h"

#include <sched.h>

static void show_clock(const char *name, clockid_t clock) {
  struct timespec resolution = {0, 0};
  say("-- %s\n", name);
  SHOW(clock_getres(clock, &resolution));
  SHOW(resolution.tv_nsec);
  double start = seconds(clock);
  while (seconds(clock) < start + 0.001) continue;
  say("it advances\n");
}

static void show_sleeps(clockid_t clock) {
  double start = seconds(clock);
  SHOW_ERROR(clock_nanosleep(clock, 0, &(struct timespec){0, 20000000}, NULL));
  SHOW(seconds(clock) - start > 0.0199);

  struct timespec deadline;
  start = seconds(clock) + 0.02;
  deadline.tv_sec = start;
  deadline.tv_nsec = (start - deadline.tv_sec) * 1e9;
  SHOW_ERROR(clock_nanosleep(clock, TIMER_ABSTIME, &deadline, NULL));
  SHOW(seconds(clock) - start > -0.0001);
  SHOW_ERROR(clock_nanosleep(clock, TIMER_ABSTIME, &(struct timespec){0, 0}, NULL));
  SHOW_ERROR(clock_nanosleep(clock, 0, &(struct timespec){0, 0}, NULL));
}

int main(void) {
  show_clock("real time", CLOCK_REALTIME);
  show_sleeps(CLOCK_REALTIME);
  show_clock("monotonic", CLOCK_MONOTONIC);
  show_sleeps(CLOCK_MONOTONIC);
  show_clock("process", CLOCK_PROCESS_CPUTIME_ID);
  show_clock("thread", CLOCK_THREAD_CPUTIME_ID);

  double used = seconds(CLOCK_PROCESS_CPUTIME_ID);
  SHOW(usleep(200000));
  SHOW(seconds(CLOCK_PROCESS_CPUTIME_ID) - used < 0.1);

  struct stat status;
  make_file("file", "");
  stat("file", &status);
  SHOW(llabs(time(NULL) - status.st_mtime) < 60);

  char one[32], other[32];
  SHOW(getentropy(one, sizeof one));
  SHOW(getentropy(other, sizeof other));
  SHOW(memcmp(one, other, sizeof one) != 0);
  SHOW(sched_yield());
  say("done\n");
}
