/* A WebAssembly module for C and C++. `wasmelt compile --emit object` wrote this file. */

#ifndef WASMELT_OBJECT_PREFIX
#define WASMELT_OBJECT_PREFIX

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef WASMELT_COMMON
#define WASMELT_COMMON

/* What a call returns. After any but WASMELT_INTERRUPTED, the instance can be called again. */
STATUSES

/* A vector, with lane 0 first. */
typedef struct wasmelt_v128 {
    uint8_t bytes[16];
} wasmelt_v128;

/* The module knows the directory at `host` as `guest`, or if that is NULL, by the same name. */
typedef struct wasmelt_directory {
    const char *host;
    const char *guest;
    int read_only;
} wasmelt_directory;

/* What WASI lets the module see. Zeros grant nothing. An instance keeps copies of the strings. */
typedef struct wasmelt_wasi {
    /* Each list ends in NULL. The first argument is the program's name, and a variable is NAME=VALUE. */
    const char *const *arguments;
    const char *const *variables;
    const wasmelt_directory *directories;
    size_t directory_count;
    /* Three descriptors, for input, output and errors, or -1 for none. They must outlast the instance. */
    const int *streams;
} wasmelt_wasi;

#endif

/* Any thread may use an instance, but only one at a time. */
typedef struct PREFIX_instance PREFIX_instance;

/* Each function gets `context`, and may call the instance. It sets its results and returns 0, or returns anything
   else to end the call with WASMELT_TRAP_HOST. It must not leave by longjmp or by an exception. */
typedef struct PREFIX_imports {
    void *context;
    const wasmelt_wasi *wasi;
IMPORTS
} PREFIX_imports;

/* Makes an instance, and runs its start function and `_initialize`. `imports` is copied, and may be NULL if it has
   no functions. Returns NULL if a function or a directory is missing, if the module traps, or if the system refuses. */
PREFIX_instance *PREFIX_new(const PREFIX_imports *imports);

/* Ends an instance that is in no call. It takes NULL too. */
void PREFIX_free(PREFIX_instance *);

/* Stops the call that is under way, and refuses all later ones. Any thread or signal handler may do this. */
void PREFIX_interrupt(PREFIX_instance *);

/* Why the last call that failed did so, with a backtrace. The text lasts until this is called again. */
const char *PREFIX_error(PREFIX_instance *);

/* The module's exit code, after a call has returned WASMELT_EXITED. */
uint32_t PREFIX_exit_code(PREFIX_instance *);

/* The exports. A call returns 0 and sets each result that is not NULL, or returns why it stopped. A memory never
   moves, but a call may raise its size. One that is not exported is NULL. */
EXPORTS

#ifdef __cplusplus
}
#endif

#endif
