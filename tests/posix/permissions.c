/* Paths through directories that cannot be read or searched, for a user who has no way around that. */

#include "show.h"

static const char *const PATHS[] = {
    "locked",     "locked/",     "locked/.",        "locked/..", "locked/file", "locked/../read-only",
    "unreadable", "unreadable/", "unreadable/file", "read-only", "to-locked",   "unreadable/../read-only",
};

int main(void) {
  int top = open(".", O_RDONLY | O_DIRECTORY);
  for (size_t i = 0; i < COUNT(PATHS); i++) {
    const char *path = PATHS[i];
    struct stat status;
    say("-- %s\n", path);
    SHOW(fstatat(top, path, &status, 0));
    SHOW(fstatat(top, path, &status, AT_SYMLINK_NOFOLLOW));
    SHOW(utimensat(top, path, NULL, 0));
    SHOW(openat(top, path, O_RDONLY) < 0 ? -1 : 0);
    SHOW(openat(top, path, O_RDONLY | O_CREAT, 0666) < 0 ? -1 : 0);
    SHOW(openat(top, path, O_WRONLY) < 0 ? -1 : 0);
    SHOW(mkdirat(top, path, 0777));
  }
  say("done\n");
}
