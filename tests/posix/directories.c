/* Listing a directory, and moving about in the listing while the directory changes. */

#include "show.h"

enum { FILES = 1000 };

static void entries(void) {
  mkdir("box", 0777);
  mkdir("box/directory", 0777);
  make_file("box/file", "");
  make_file("box/caf\xe9", "");
  symlink("file", "box/link");

  struct dirent **list;
  int box = open("box", O_RDONLY);
  int count = scandir("box", &list, NULL, alphasort);
  for (int i = 0; i < count; i++) {
    struct stat status;
    char path[300];
    sprintf(path, "box/%s", list[i]->d_name);
    SHOW(lstat(path, &status));
    int type = list[i]->d_type;
    say("%s: %s, %d%d%d, same inode %d\n", list[i]->d_name, type_name(status.st_mode), type == DT_REG,
        type == DT_DIR, type == DT_LNK, list[i]->d_ino == status.st_ino);
  }
  SHOW(fsync(box));
  SHOW(fdopendir(open("box/file", O_RDONLY)) ? 0 : -1);
  SHOW(opendir("box/link") ? 0 : -1);
  SHOW(opendir("box/missing") ? 0 : -1);
}

static int count_rest(DIR *directory) {
  int count = 0;
  errno = 0;
  while (readdir(directory)) count++;
  return errno ? -1 : count;
}

static void positions(void) {
  static char names[FILES][20];
  static long places[FILES];
  mkdir("many", 0777);
  for (int i = 0; i < FILES; i++) {
    char path[30];
    sprintf(path, "many/%d", i);
    make_file(path, "");
  }

  DIR *directory = opendir("many");
  for (int i = 0; i < FILES;) {
    places[i] = telldir(directory);
    struct dirent *entry = readdir(directory);
    if (entry->d_name[0] != '.') strcpy(names[i++], entry->d_name);
  }
  for (int i = 0; i < FILES; i += 3) unlinkat(dirfd(directory), names[i], 0);

  int found_again = 0;
  for (int step = 0; step < FILES; step++) {
    int i = step * 7 % FILES;
    if (i % 3 == 0) continue;
    seekdir(directory, places[i]);
    found_again += strcmp(readdir(directory)->d_name, names[i]) == 0;
  }
  SHOW(found_again);

  make_file("many/new", "");
  rewinddir(directory);
  SHOW(count_rest(directory));
  SHOW(count_rest(directory));

  rewinddir(directory);
  for (struct dirent *entry; (entry = readdir(directory));) unlinkat(dirfd(directory), entry->d_name, 0);
  SHOW(rmdir("many"));
  rewinddir(directory);
  SHOW(count_rest(directory));
  SHOW(mkdirat(dirfd(directory), "inside", 0777));
  SHOW(closedir(directory));
}

int main(void) {
  entries();
  positions();
  say("done\n");
}
