;; passes: forward dead-stores simplify dead-code tidy
;; flags: --command
(module definition
  (import "wasi_snapshot_preview1" "clock_time_get" (func $time (param i32 i64 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory (export "memory") 1) (data (i32.const 16) "\07")
  (global $started (mut i32) (i32.const 0))
  (func $start (export "_start")
    (if (global.get $started) (then (unreachable)))
    (global.set $started (i32.const 1))
    ;; The call writes bytes 8 to 15, so only the first load after it stays.
    (drop (call $time (i32.const 0) (i64.const 0) (i32.const 8)))
    ;; A trap ends the process, so nothing sees this store.
    (i32.store (i32.const 32) (i32.const 1))
    (i32.store (i32.const 32) (i32.div_u (i32.const 1) (i32.load (i32.const 12))))
    (call $exit (i32.load (i32.const 16)))))
