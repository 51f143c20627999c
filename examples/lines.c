// Counts the lines of files. It can open only those in a directory that it was granted.
//
//     clang --target=wasm32-wasi -O2 examples/lines.c -o lines.wasm
//     wasmelt compile lines.wasm --dir examples
//     ./lines examples/lines.c README.md

#include <stdio.h>

int main(int argc, char **argv) {
    int status = 0;
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "r");
        if (!file) {
            perror(argv[i]);
            status = 1;
            continue;
        }
        long lines = 0;
        for (int c; (c = getc(file)) != EOF;) {
            lines += c == '\n';
        }
        printf("%ld %s\n", lines, argv[i]);
        fclose(file);
    }
    return status;
}
