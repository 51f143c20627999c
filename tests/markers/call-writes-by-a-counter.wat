;; The callee counts to 60, and writes no further.
(module
  (import "env" "missed" (func $missed))
  (memory (export "memory") 1)
  (func $mark (param $n i32) (local $i i32)
    (loop $l (i32.store8 (local.get $i) (local.get $n)) (br_if $l (i32.lt_u (local.tee $i
        (i32.add (local.get $i) (i32.const 1))) (i32.const 60))))
    (if (local.get $n) (then (call $mark (i32.shr_u (local.get $n) (i32.const 1))))))
  (func (export "a") (param $n i32)
    (i64.store (i32.const 64) (i64.const 77))
    (call $mark (local.get $n))
    (if (i64.ne (i64.load (i32.const 64)) (i64.const 77)) (then (call $missed)))))
