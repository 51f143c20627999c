// The probe in C. `mod.rs` says what it does.

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char answer[4096];

static int read_from(const char *path, long skipped) {
    FILE *file = fopen(path, "r");
    if (!file || (skipped && fseek(file, skipped, SEEK_SET))) return -1;
    answer[fread(answer, 1, sizeof answer - 1, file)] = 0;
    return fclose(file);
}

static int write_to(const char *path) {
    FILE *file = fopen(path, "w");
    return !file || fputs("written", file) < 0 || fclose(file);
}

static int list(const char *path) {
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, alphasort);
    answer[0] = 0;
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.') strcat(strcat(answer, entries[i]->d_name), ",");
    }
    return count < 0;
}

// Opens the directory, and removes `file` through it, as a recursive removal does.
static int empty(const char *path) {
    int directory = open(path, O_RDONLY | O_DIRECTORY);
    return directory < 0 || unlinkat(directory, "file", 0);
}

static int obey(const char *command, const char *path) {
    struct stat status;
    if (!strcmp(command, "read")) return read_from(path, 0);
    if (!strcmp(command, "skip")) return read_from(path, 2);
    if (!strcmp(command, "write")) return write_to(path);
    if (!strcmp(command, "list")) return list(path);
    if (!strcmp(command, "size")) return stat(path, &status) || sprintf(answer, "%d", (int)status.st_size) < 0;
    if (!strcmp(command, "mkdir")) return mkdir(path, 0777);
    if (!strcmp(command, "remove")) return unlink(path);
    if (!strcmp(command, "env")) return !getenv(path) || !strcpy(answer, getenv(path));
    // Only the probe in C has these.
    if (!strcmp(command, "empty")) return empty(path);
    if (!strcmp(command, "rename")) return rename(path, "renamed");
    if (!strcmp(command, "link")) return link(path, "linked");
#ifdef WITH_CHDIR
    if (!strcmp(command, "cd")) return chdir(path);
#endif
    abort();
}

int main(void) {
    char command[16], path[1024];
    int failed = 0;
    while (scanf("%15s %1023s", command, path) == 2) {
        strcpy(answer, "ok");
        int error = obey(command, path);
        puts(error ? "error" : answer);
        failed |= error != 0;
    }
    return failed;
}
