/* Polling files and the FIFO `fifo`, and using that without blocking. */

#include "show.h"

/* wasi-libc adds POLLIN to a POLLHUP, and leaves POLLOUT out of a POLLERR, so only the gravest is shown. */
static void show_poll(const char *label, int fd, short events, int timeout) {
  struct pollfd request = {fd, events, 0};
  int count = poll(&request, 1, timeout);
  short found = request.revents;
  say("%s: %d", label, count);
  if (found & POLLNVAL) say(" invalid\n");
  else if (found & POLLERR) say(" error\n");
  else if (found & POLLHUP) say(" hang-up\n");
  else say("%s%s\n", found & POLLIN ? " in" : "", found & POLLOUT ? " out" : "");
}

static void show_available(int fd) {
  int available = -1;
  SHOW(ioctl(fd, FIONREAD, &available));
  say("%d available\n", available);
}

static void show_select(int reader, int writer) {
  fd_set readable, writable;
  FD_ZERO(&readable);
  FD_ZERO(&writable);
  FD_SET(reader, &readable);
  FD_SET(writer, &writable);
  SHOW(select(20, &readable, &writable, NULL, &(struct timeval){0, 1000}));
  say("readable %d, writable %d\n", !!FD_ISSET(reader, &readable), !!FD_ISSET(writer, &writable));
}

static void files(void) {
  make_file("file", "text");
  int fd = open("file", O_RDONLY);
  show_poll("file", fd, POLLIN | POLLOUT, -1);
  show_available(fd);
  show_read(fd, 10);
  show_poll("end of file", fd, POLLIN, -1);
  show_available(fd);
  show_poll("directory", open(".", O_RDONLY), POLLIN, -1);
  close(fd);
  show_poll("closed", fd, POLLIN, -1);
  show_poll("negative", -1, POLLIN, 1);
}

static void fifo(void) {
  static char block[100000];
  SHOW(open("fifo", O_WRONLY | O_NONBLOCK));
  int reader = open("fifo", O_RDONLY | O_NONBLOCK);
  show_descriptor(reader);
  show_poll("no writer yet", reader, POLLIN, 10);
  show_read(reader, 10);

  int writer = open("fifo", O_WRONLY);
  show_poll("empty", reader, POLLIN | POLLOUT, 10);
  show_poll("room", writer, POLLIN | POLLOUT, -1);
  show_select(reader, writer);
  show_read(reader, 10);
  SHOW(write(writer, "abc", 3));
  show_poll("three bytes", reader, POLLIN, -1);
  show_available(reader);
  show_select(reader, writer);
  SHOW(lseek(reader, 0, SEEK_CUR));
  SHOW(pread(reader, block, 1, 0));
  SHOW(pwrite(writer, block, 1, 0));
  SHOW(fsync(writer));
  SHOW(ftruncate(writer, 0));
  show_read(reader, 10);

  SHOW(ioctl(writer, FIONBIO, &(int){1}));
  SHOW(write(writer, block, sizeof block));
  SHOW(write(writer, block, 1));
  show_poll("full", writer, POLLOUT, 10);
  show_select(reader, writer);
  SHOW(read(reader, block, sizeof block));

  close(writer);
  show_poll("writer gone", reader, POLLIN, -1);
  show_read(reader, 10);
  writer = open("fifo", O_WRONLY);
  close(reader);
  show_poll("reader gone", writer, POLLOUT, -1);
}

int main(void) {
  files();
  fifo();
  say("done\n");
}
