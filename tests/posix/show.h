/* Printing the outcome of a call in words that are the same in each C library. It goes to standard error,
   which leaves the other streams free to be tested. */

#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define say(...) fprintf(stderr, __VA_ARGS__)

static inline const char *error_name(int error) {
#define NAME(name) case name: return #name;
  switch (error) {
    NAME(EACCES) NAME(EAGAIN) NAME(EBADF) NAME(EBUSY) NAME(EEXIST) NAME(EFBIG) NAME(EINVAL) NAME(EISDIR)
    NAME(ELOOP) NAME(ENAMETOOLONG) NAME(ENODEV) NAME(ENOENT) NAME(ENOSPC) NAME(ENOTDIR) NAME(ENOTEMPTY)
    NAME(ENOTSUP) NAME(ENXIO) NAME(EPERM) NAME(ESPIPE)
    case 0: return "ok";
    default: return strerror(error);
  }
}

static inline void show(const char *call, long long result) {
  if (result < 0) say("%s: %s\n", call, error_name(errno));
  else say("%s: %lld\n", call, result);
}

/* For a call that returns -1 and sets errno, and for one that returns the error. */
#define SHOW(call) show(#call, (call))
#define SHOW_ERROR(call) say("%s: %s\n", #call, error_name(call))

/* WASI has no type for a FIFO, so that is "other". */
static inline const char *type_name(mode_t mode) {
  if (S_ISREG(mode)) return "file";
  if (S_ISDIR(mode)) return "directory";
  if (S_ISLNK(mode)) return "link";
  if (S_ISCHR(mode)) return "device";
  return "other";
}

static inline void show_descriptor(int fd) {
  struct stat status;
  if (fstat(fd, &status) < 0) return show("fstat", -1);
  int flags = fcntl(fd, F_GETFL);
  int access = flags & O_ACCMODE;
  say("%s of %lld bytes and %d links, %s%s%s%s%s\n", type_name(status.st_mode), (long long)status.st_size,
      (int)status.st_nlink, access == O_RDWR ? "read-write" : access == O_WRONLY ? "write" : "read",
      flags & O_APPEND ? ", append" : "", flags & O_NONBLOCK ? ", non-blocking" : "",
      flags & (O_SYNC | O_DSYNC) ? ", synchronized" : "", isatty(fd) ? ", terminal" : "");
}

static inline void show_read(int fd, size_t size) {
  char bytes[100];
  ssize_t count = read(fd, bytes, size);
  if (count < 0) show("read", count);
  else say("read \"%.*s\"\n", (int)count, bytes);
}

static inline void make_file(const char *path, const char *text) {
  int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
  if (write(fd, text, strlen(text)) < 0) abort();
  close(fd);
}

static inline double seconds(clockid_t clock) {
  struct timespec time;
  if (clock_gettime(clock, &time) < 0) abort();
  return time.tv_sec + time.tv_nsec / 1e9;
}
