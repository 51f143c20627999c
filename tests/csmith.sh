#!/usr/bin/env bash
# Compares wasmelt with wasmtime on random C programs. It needs csmith, libcsmith-dev, and the Debian
# packages that build the corpus. Each module that differs is kept in findings/.
#
# Usage: tests/csmith.sh WASMELT FIRST_SEED COUNT
set -euo pipefail

wasmelt=$(realpath "${1:?the path of a wasmelt that has the feature fuzz}")
seed=${2:?the first seed}
count=${3:?how many programs to compare}
findings=$PWD/findings
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# The two lengths share no factor, so every pair occurs.
clang_flags=("-O0" "-O1" "-O2" "-Os" "-O3 -msimd128 -mbulk-memory")
levels=(2 0 2 1)

compile() {
    clang-19 -w -I/usr/include/csmith program.c "$@"
}

# Runs a command for at most so many seconds of processor time.
limited() {
    (ulimit -c 0 -t "$1" && "${@:2}"; exit) 2>&1 </dev/null
}

compared=0 differing=0 endless=0
for (( ; compared < count; seed++)); do
    csmith --seed "$seed" --max-funcs 6 --output program.c
    read -ra flags <<<"${clang_flags[seed % ${#clang_flags[@]}]}"
    compile --target=wasm32-wasi "${flags[@]}" -o program.wasm
    level=${levels[seed % ${#levels[@]}]}
    # With this argument, the program prints a checksum after each variable.
    if ! report=$(limited 5 "$wasmelt" diff --verify "-O$level" program.wasm 1); then
        compile -o native
        if ! limited 1 ./native >/dev/null; then
            ((++endless))
            continue
        fi
        ((++differing))
        mkdir -p "$findings"
        cp program.wasm "$findings/csmith-$seed.wasm"
        printf 'wasmelt diff -O%s %s 1\n%s\n' "$level" "$findings/csmith-$seed.wasm" "$report"
    fi
    ((++compared))
done
echo "$compared programs, $differing findings, $endless left out for not ending"
((differing == 0))
