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

# The lengths share no factor, so every combination occurs.
clang_flags=("-O0" "-O1" "-O2" "-Os" "-O3 -msimd128 -mbulk-memory")
compile_flags=("-O2" "-O0" "-O2 --assume=c-memory" "-O1")
opt_flags=("-O3" "-Oz" "-O3 --command --assume=c-memory")

compile() {
    clang-19 -w -I/usr/include/csmith program.c "$@"
}

# Runs a command for at most so many seconds of processor time.
limited() {
    (ulimit -c 0 -t "$1" && "${@:2}"; exit) 2>&1 </dev/null
}

# With this argument, a program prints a checksum after each variable.
check() {
    limited 20 "$wasmelt" diff --verify "${own_flags[@]}" program.wasm 1 &&
        limited 20 "$wasmelt" opt -q --verify "${rewrite_flags[@]}" program.wasm -o rewritten.wasm &&
        diff <(limited 20 "$wasmelt" run -O0 program.wasm 1) <(limited 20 "$wasmelt" run -O0 rewritten.wasm 1)
}

compared=0 differing=0 endless=0
for (( ; compared < count; seed++)); do
    csmith --seed "$seed" --max-funcs 6 --output program.c
    read -ra flags <<<"${clang_flags[seed % ${#clang_flags[@]}]}"
    read -ra own_flags <<<"${compile_flags[seed % ${#compile_flags[@]}]}"
    read -ra rewrite_flags <<<"${opt_flags[seed % ${#opt_flags[@]}]}"
    compile --target=wasm32-wasi "${flags[@]}" -o program.wasm
    if ! limited 1 "$wasmelt" run -O0 program.wasm >/dev/null && compile -o native &&
        ! limited 1 ./native >/dev/null; then
        ((++endless))
        continue
    fi
    if ! report=$(check); then
        ((++differing))
        mkdir -p "$findings"
        cp program.wasm "$findings/csmith-$seed.wasm"
        echo "$findings/csmith-$seed.wasm, with diff ${own_flags[*]} or opt ${rewrite_flags[*]}"
        echo "$report"
    fi
    ((++compared))
done
echo "$compared programs, $differing findings, $endless left out for not ending"
((differing == 0))
