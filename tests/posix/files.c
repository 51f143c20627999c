/* Every call on a descriptor, for each way of opening a file or a directory. */

#include "show.h"

static void use(int fd) {
  char bytes[8];
  show_descriptor(fd);
  show_read(fd, 3);
  SHOW(read(fd, bytes, 0));
  SHOW(write(fd, "ab", 2));
  SHOW(write(fd, "", 0));
  SHOW(pread(fd, bytes, sizeof bytes, 1));
  SHOW(pwrite(fd, "cd", 2, 20));
  SHOW(ftruncate(fd, 30));
  SHOW(ftruncate(fd, -1));
  SHOW_ERROR(posix_fallocate(fd, 30, 10));
  SHOW_ERROR(posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL));
  SHOW(fsync(fd));
  SHOW(fdatasync(fd));
  SHOW(futimens(fd, NULL));
  SHOW(fcntl(fd, F_SETFL, (~fcntl(fd, F_GETFL) & O_APPEND) | O_NONBLOCK));
  SHOW(write(fd, "ef", 2));
  show_descriptor(fd);
  SHOW(close(fd));
}

static void modes(void) {
  int accesses[] = {O_RDONLY, O_WRONLY, O_RDWR};
  int flags[] = {0,      O_CREAT, O_CREAT | O_EXCL, O_TRUNC,     O_APPEND,
                 O_SYNC, O_DSYNC, O_NONBLOCK,       O_DIRECTORY, O_DIRECTORY | O_TRUNC};
  const char *names[] = {"file", "missing", "directory"};
  mkdir("box", 0777);
  mkdir("box/directory", 0777);
  int box = open("box", O_RDONLY | O_DIRECTORY);
  for (size_t name = 0; name < COUNT(names); name++) {
    for (size_t access = 0; access < COUNT(accesses); access++) {
      for (size_t flag = 0; flag < COUNT(flags); flag++) {
        make_file("box/file", "0123456789");
        unlink("box/missing");
        say("-- %s, access %zu, flags %zu\n", names[name], access, flag);
        int fd = openat(box, names[name], accesses[access] | flags[flag], 0666);
        if (fd < 0) show("openat", fd);
        else use(fd);
      }
    }
  }
  SHOW(faccessat(box, "file", R_OK | W_OK, 0));
  SHOW(faccessat(box, "absent", F_OK, 0));
  say("-- closed\n");
  close(box);
  use(box);
}

static void positions(void) {
  make_file("file", "0123456789");
  int fd = open("file", O_RDWR);
  SHOW(lseek(fd, -4, SEEK_END));
  show_read(fd, 2);
  SHOW(lseek(fd, 0, SEEK_CUR));
  SHOW(lseek(fd, -9, SEEK_CUR));
  SHOW(lseek(fd, -1, SEEK_SET));
  SHOW(lseek(fd, 0, 99));
  SHOW(lseek(fd, 5LL << 30, SEEK_SET));
  show_read(fd, 2);
  SHOW(write(fd, "far", 3));
  SHOW(pwrite(fd, "x", 1, -1));
  SHOW_ERROR(posix_fallocate(fd, 0, 0));
  SHOW(unlink("file"));
  show_descriptor(fd);
  close(fd);
}

static void vectors(void) {
  static char letters[1000], copy[1001];
  static struct iovec from[1000], to[1000];
  for (int i = 0; i < 1000; i++) {
    letters[i] = 'a' + i % 26;
    from[i] = (struct iovec){&letters[999 - i], i % 7 != 0};
    to[i] = (struct iovec){&copy[i], 1};
  }
  int fd = open("vectors", O_RDWR | O_CREAT, 0666);
  SHOW(writev(fd, from, 1000));
  SHOW(pwritev(fd, from, 40, 900));
  SHOW(preadv(fd, to, 1000, 0));
  say("%s\n", copy);
  lseek(fd, 0, SEEK_SET);
  struct iovec overlapping[] = {{copy, 4}, {copy + 2, 4}};
  SHOW(readv(fd, overlapping, 2));
  say("%.6s\n", copy);
  close(fd);
}

static void times_of_a_file(void) {
  int fd = open("vectors", O_RDONLY);
  struct timespec settings[][2] = {{{1, 2}, {3000000000, 4}}, {{0, UTIME_OMIT}, {5, 6}}};
  for (size_t i = 0; i < COUNT(settings); i++) {
    struct stat status;
    SHOW(futimens(fd, settings[i]));
    fstat(fd, &status);
    say("accessed %lld.%ld, modified %lld.%ld\n", (long long)status.st_atim.tv_sec, status.st_atim.tv_nsec,
        (long long)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  }
  close(fd);
}

static void numbers(void) {
  int first = open("vectors", O_RDONLY), second = open("vectors", O_RDONLY);
  close(0);
  close(second);
  close(first);
  SHOW(open("vectors", O_RDONLY));
  SHOW(open("vectors", O_RDONLY) == first);
  SHOW(open("vectors", O_RDONLY) == second);
}

int main(void) {
  modes();
  positions();
  vectors();
  times_of_a_file();
  numbers();
  say("done\n");
}
