/* Every call that takes a path, on each of many spellings, in a tree that is made afresh for each. */

#include "show.h"

static const char *const NAMES[] = {
    "file",     "empty",  "full",          "missing",     "to-file",     "to-full",     "to-slash",
    "dangling", "loop",   "full/inner",    "full/up",     "to-full/sub", "file/inner",  "missing/inner",
    "loop/x",   "./file", "full//sub/../", "to-sub/../.", "caf\xe9",     "dangling-in",
};
static const char *const ENDINGS[] = {"", "/", "//", "/.", "/.."};

static int top;

static void remove_tree(int parent, const char *name) {
  if (unlinkat(parent, name, 0) == 0) return;
  DIR *directory = fdopendir(openat(parent, name, O_RDONLY | O_DIRECTORY));
  for (struct dirent *entry; (entry = readdir(directory));) {
    if (entry->d_name[0] != '.') remove_tree(dirfd(directory), entry->d_name);
  }
  closedir(directory);
  if (unlinkat(parent, name, AT_REMOVEDIR) < 0) abort();
}

static void make_tree(void) {
  mkdir("tree", 0777);
  mkdir("tree/empty", 0777);
  mkdir("tree/full", 0777);
  mkdir("tree/full/sub", 0777);
  make_file("tree/file", "text");
  make_file("tree/full/inner", "inner text");
  symlink("file", "tree/to-file");
  symlink("full", "tree/to-full");
  symlink("full/sub", "tree/to-sub");
  symlink("file/", "tree/to-slash");
  symlink("../file", "tree/full/up");
  symlink("absent", "tree/dangling");
  symlink("full/absent/", "tree/dangling-in");
  symlink("loop", "tree/loop");
}

static void show_status(const char *path, int flags) {
  struct stat status;
  if (fstatat(top, path, &status, flags) < 0) say(" %s", error_name(errno));
  else say(" %s(%d links, old %d)", type_name(status.st_mode), (int)status.st_nlink, status.st_mtime == 7);
}

static int try_open(const char *path, int flags) {
  int fd = openat(top, path, flags, 0666);
  return fd < 0 ? -1 : close(fd);
}

/* Shows a call, and what is then at its path. The tree is made again if the call may have changed it. */
#define TRY(call) try(#call, path, (call))

static void try(const char *call, const char *path, int result) {
  say("%s: %s %s;", path, call, error_name(result < 0 ? errno : 0));
  show_status(path, AT_SYMLINK_NOFOLLOW);
  show_status(path, 0);
  say("\n");
  if (result >= 0) {
    remove_tree(top, "tree");
    make_tree();
  }
}

static void try_all(const char *path) {
  char contents[100];
  struct timespec old[2] = {{7, 0}, {7, 0}};
  TRY(try_open(path, O_RDONLY));
  TRY(try_open(path, O_RDONLY | O_NOFOLLOW));
  TRY(try_open(path, O_RDONLY | O_DIRECTORY));
  TRY(try_open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  TRY(try_open(path, O_WRONLY | O_CREAT));
  TRY(try_open(path, O_WRONLY | O_CREAT | O_EXCL));
  TRY(try_open(path, O_WRONLY | O_CREAT | O_NOFOLLOW));
  TRY(faccessat(top, path, R_OK | W_OK, 0));
  TRY(readlinkat(top, path, contents, sizeof contents));
  TRY(utimensat(top, path, old, 0));
  TRY(utimensat(top, path, old, AT_SYMLINK_NOFOLLOW));
  TRY(mkdirat(top, path, 0777));
  TRY(unlinkat(top, path, 0));
  TRY(unlinkat(top, path, AT_REMOVEDIR));
  TRY(symlinkat("file", top, path));
  TRY(linkat(top, path, top, "tree/new", 0));
  TRY(linkat(top, path, top, "tree/new", AT_SYMLINK_FOLLOW));
  TRY(linkat(top, "tree/file", top, path, 0));
  TRY(renameat(top, path, top, "tree/new"));
  TRY(renameat(top, "tree/file", top, path));
  TRY(renameat(top, "tree/empty", top, path));
}

int main(void) {
  char path[5000];
  top = open(".", O_RDONLY | O_DIRECTORY);
  make_tree();
  for (size_t name = 0; name < COUNT(NAMES); name++) {
    for (size_t ending = 0; ending < COUNT(ENDINGS); ending++) {
      sprintf(path, "tree/%s%s", NAMES[name], ENDINGS[ending]);
      try_all(path);
    }
  }
  try_all("");
  sprintf(path, "tree/%0256d", 0);
  try_all(path);

  char contents[3];
  SHOW(readlink("tree/to-file", contents, sizeof contents));
  SHOW(readlink("tree/to-file", contents, 0));
  SHOW(symlink("", "tree/new"));
  SHOW(truncate("tree/to-file", 2));
  SHOW(truncate("tree/full", 2));
  SHOW(mkdirat(open("tree/file", O_RDONLY), "new", 0777));
  SHOW(mkdirat(99, "new", 0777));
  memset(path, '/', sizeof path);
  path[0] = '.';
  strcpy(path + 4092, "long");
  SHOW(mkdirat(top, path, 0777));
  strcpy(path + 4092, "fit");
  SHOW(mkdirat(top, path, 0777));
  say("done\n");
}
