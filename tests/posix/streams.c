/* Standard input and output, whatever they have been redirected to. */

#include "show.h"

static void input(void) {
  char bytes[4];
  struct pollfd request = {0, POLLIN, 0};
  SHOW(poll(&request, 1, -1));
  show_descriptor(0);
  show_read(0, 2);
  SHOW(lseek(0, 0, SEEK_CUR));
  SHOW(pread(0, bytes, sizeof bytes, 1));
  SHOW(lseek(0, 1, SEEK_CUR));
  SHOW_ERROR(posix_fadvise(0, 0, 0, POSIX_FADV_SEQUENTIAL));
  SHOW(write(0, "x", 1));
  SHOW(fcntl(0, F_SETFL, O_NONBLOCK));
  show_read(0, 2);
  show_descriptor(0);
  SHOW(fcntl(0, F_SETFL, 0));
  SHOW(close(0));
  show_read(0, 1);
}

static void output(void) {
  struct pollfd request = {1, POLLOUT, 0};
  SHOW(poll(&request, 1, -1));
  show_descriptor(1);
  SHOW(write(1, "length: ?\n", 10));
  SHOW(lseek(1, 0, SEEK_CUR));
  SHOW(pwrite(1, "9", 1, 8));
  SHOW(fsync(1));
  show_read(1, 1);
  SHOW(fcntl(1, F_SETFL, fcntl(1, F_GETFL) | O_NONBLOCK | O_APPEND));
  SHOW(lseek(1, 0, SEEK_SET));
  SHOW(write(1, "more\n", 5));
  show_descriptor(1);
  SHOW(close(1));
  SHOW(write(1, "x", 1));
  SHOW(open("log", O_WRONLY | O_CREAT, 0666));
}

int main(void) {
  input();
  output();
  say("done\n");
}
