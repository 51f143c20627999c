;; A static offset does not wrap, so the callee writes nothing below 2048.
(module
  (import "env" "missed" (func $missed))
  (memory (export "memory") 1)
  (func $mark (param $n i32)
    (i32.store offset=2048 (local.get $n) (local.get $n))
    (if (local.get $n) (then (call $mark (i32.shr_u (local.get $n) (i32.const 1))))))
  (func (export "a") (param $n i32)
    (i64.store (i32.const 64) (i64.const 77))
    (call $mark (local.get $n))
    (if (i64.ne (i64.load (i32.const 64)) (i64.const 77)) (then (call $missed)))))
