;; passes: forward dead-stores simplify dead-code tidy
;; flags: --command
(module
  (import "wasi_snapshot_preview1" "args_sizes_get" (func $sizes (param i32 i32) (result i32)))
  (memory (export "memory") 1) (data (i32.const 16) "\07")
  (global $started (mut i32) (i32.const 0))
  (func $start (export "_start") (result i32)
    (if (global.get $started) (then (unreachable)))
    (global.set $started (i32.const 1))
    ;; The call reads no memory, so only the later store to this place is needed.
    (i32.store (i32.const 40) (i32.const 2))
    ;; It writes bytes 8 to 15, so the load of byte 16 is a constant, and that of the count stays.
    (drop (call $sizes (i32.const 8) (i32.const 12)))
    (i32.store (i32.const 40) (i32.const 3))
    ;; A trap ends the process, so nothing sees this store.
    (i32.store (i32.const 32) (i32.const 1))
    (i32.store (i32.const 32) (i32.div_u (i32.const 100) (i32.load (i32.const 8))))
    (i32.add (i32.load (i32.const 32)) (i32.load (i32.const 16)))))
(assert_return (invoke "_start") (i32.const 107))
