# zlib in a sandbox, inside a C program. It takes zlib's source, and a clang that has wasi-libc:
#
#     make ZLIB=path/to/zlib && ./roundtrip <some-file

CLANG ?= clang
WASMELT ?= wasmelt
SOURCES = adler32 compress crc32 deflate inffast inflate inftrees trees uncompr zutil
EXPORTS = compress2 compressBound uncompress malloc

roundtrip: roundtrip.c sandboxed.o
	$(CC) -O2 $^ -o $@

# This writes sandboxed.h too.
sandboxed.o: zlib.wasm
	$(WASMELT) compile $< --emit object --max-memory 1G -o $@

zlib.wasm: $(SOURCES:%=$(ZLIB)/%.c)
	$(CLANG) --target=wasm32-wasi -O2 -mexec-model=reactor $(EXPORTS:%=-Wl,--export=%) $^ -o $@
