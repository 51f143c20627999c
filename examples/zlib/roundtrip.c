/* Compresses standard input and expands it again, with a zlib that can touch nothing but its own memory.
   The Makefile says how to build it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sandboxed.h"

enum { MAX_INPUT = 64 << 20, LEVEL = 6 };

static sandboxed_instance *zlib;

static void require(int holds, const char *otherwise) {
    if (!holds) {
        fprintf(stderr, "roundtrip: %s\n", otherwise);
        exit(1);
    }
}

static void call(int status) {
    if (status != WASMELT_OK) require(0, sandboxed_error(zlib));
}

/* An address from the module is only an offset, and is checked like all else that comes from there. */
static uint8_t *bytes_at(int32_t address, uint32_t len) {
    size_t size;
    uint8_t *memory = sandboxed_memory(zlib, &size);
    require((size_t)(uint32_t)address + len <= size, "zlib gave a range outside its memory");
    return memory + (uint32_t)address;
}

static int32_t allocate(int32_t len) {
    int32_t address;
    call(sandboxed_call_malloc(zlib, len, &address));
    require(address != 0, "zlib is out of memory");
    return address;
}

/* zlib takes the room for its output through a pointer, and leaves the length there. */
static void set_len(int32_t cell, int32_t len) { memcpy(bytes_at(cell, sizeof len), &len, sizeof len); }

static int32_t get_len(int32_t cell) {
    int32_t len;
    memcpy(&len, bytes_at(cell, sizeof len), sizeof len);
    return len;
}

int main(void) {
    zlib = sandboxed_new(NULL);
    require(zlib != NULL, "cannot make an instance");

    int32_t plain = allocate(MAX_INPUT), cell = allocate(sizeof(int32_t)), room, outcome;
    int32_t len = (int32_t)fread(bytes_at(plain, MAX_INPUT), 1, MAX_INPUT, stdin);
    call(sandboxed_call_compressBound(zlib, len, &room));
    int32_t packed = allocate(room), again = allocate(len + 1);

    set_len(cell, room);
    call(sandboxed_call_compress2(zlib, packed, cell, plain, len, LEVEL, &outcome));
    require(outcome == 0, "cannot compress");
    int32_t packed_len = get_len(cell);

    set_len(cell, len);
    call(sandboxed_call_uncompress(zlib, again, cell, packed, packed_len, &outcome));
    require(outcome == 0 && memcmp(bytes_at(plain, len), bytes_at(again, len), len) == 0, "the text has changed");
    printf("%d bytes became %d, and came back\n", len, packed_len);

    /* A wild pointer, which would crash a native zlib and this program with it. */
    if (sandboxed_call_uncompress(zlib, again, cell, -16, packed_len, &outcome) != WASMELT_OK)
        printf("with a wild pointer: %s\n", sandboxed_error(zlib));
    sandboxed_free(zlib);
    return 0;
}
