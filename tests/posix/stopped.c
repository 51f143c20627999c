/* One call that blocks, named by the argument. The process is stopped during it: for two seconds, if the call
   has a timeout. */

#include "show.h"

static void write_much(void) {
  static char bytes[1 << 20];
  for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = i % 251;
  /* Natively, the write comes out short. */
  for (size_t written = 0; written < sizeof bytes;) {
    ssize_t count = write(1, bytes + written, sizeof bytes - written);
    if (count < 0) return show("write", count);
    written += count;
  }
}

int main(int argc, char **argv) {
  const char *call = argv[1];
  double start = seconds(CLOCK_MONOTONIC);
  make_file("ready", "");
  if (strcmp(call, "write") == 0) {
    write_much();
  } else if (strcmp(call, "read") == 0) {
    show_read(0, 4);
  } else {
    if (strcmp(call, "sleep") == 0) SHOW(sleep(2));
    else SHOW(poll(&(struct pollfd){0, POLLIN, 0}, 1, 2000));
    /* If the time spent stopped were not counted, this would be four. */
    double elapsed = seconds(CLOCK_MONOTONIC) - start;
    SHOW(2 <= elapsed && elapsed < 3.8);
  }
  say("done\n");
}
