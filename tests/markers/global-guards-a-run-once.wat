;; The guard is known each time.
;; flags: --command
(module
  (import "env" "missed" (func $missed))
  (memory (export "memory") 1)
  (global $done (mut i32) (i32.const 0))
  (func $init
    (if (i32.eqz (global.get $done)) (then (global.set $done (i32.const 1)) (i64.store
        (i32.const 32) (i64.const 42)))))
  (func (export "_start")
    (call $init)
    (call $init)
    (call $init)
    (if (i64.ne (i64.load (i32.const 32)) (i64.const 42)) (then (call $missed)))))
