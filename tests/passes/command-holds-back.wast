;; passes: forward dead-stores simplify dead-code tidy
;; flags: --command

;; WASI writes over the initial data, and over an earlier store.
(module
  (import "wasi_snapshot_preview1" "args_sizes_get" (func $sizes (param i32 i32) (result i32)))
  (memory (export "memory") 1) (data (i32.const 8) "\07")
  (func $overwritten_by_wasi (export "_start") (result i32)
    (i32.store (i32.const 20) (i32.const 500))
    (drop (call $sizes (i32.const 8) (i32.const 12)))
    (drop (call $sizes (i32.const 20) (i32.const 12)))
    (i32.add (i32.load (i32.const 8)) (i32.load (i32.const 20)))))
(assert_return (invoke "_start") (i32.const 2))

;; WASI reads a store that is overwritten afterwards. Here it gives the length of a buffer.
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1) (data (i32.const 8) "\00\00\00\00\05")
  (func $read_by_wasi (export "_start") (result i32)
    (i32.store (i32.const 12) (i32.const 0))
    (drop (call $write (i32.const 1) (i32.const 8) (i32.const 1) (i32.const 16)))
    (i32.store (i32.const 12) (i32.const 1))
    (i32.load (i32.const 16))))
(assert_return (invoke "_start") (i32.const 0))

;; The start function runs first, so the entry does not see the initial state.
(module
  (memory (export "memory") 1) (data (i32.const 8) "\07")
  (global $count (mut i32) (i32.const 0))
  (func $first (global.set $count (i32.const 30)) (i32.store8 (i32.const 8) (i32.const 4)))
  (start $first)
  (func $second (export "_start") (result i32) (i32.add (global.get $count) (i32.load (i32.const 8)))))
(assert_return (invoke "_start") (i32.const 34))

;; Nor does an entry that calls itself.
(module
  (memory (export "memory") 1)
  (global $depth (mut i32) (i32.const 0))
  (func $again (export "_start") (result i32)
    (if (i32.eq (global.get $depth) (i32.const 3)) (then (return (i32.const 3))))
    (global.set $depth (i32.add (global.get $depth) (i32.const 1)))
    (call $again)))
(assert_return (invoke "_start") (i32.const 3))

;; A handler sees the store that an exception comes after.
(module
  (memory (export "memory") 1)
  (tag $oops)
  (func $throws (throw $oops))
  (func $stores (i32.store (i32.const 8) (i32.const 1)) (call $throws) (i32.store (i32.const 8) (i32.const 2)))
  (func $catches (export "_start") (result i32)
    (block $caught (try_table (catch $oops $caught) (call $stores)))
    (i32.load (i32.const 8))))
(assert_return (invoke "_start") (i32.const 1))
