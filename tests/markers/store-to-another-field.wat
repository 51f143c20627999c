;; Elements have 8 bytes, and the stores go to different halves.
(module
  (import "env" "missed" (func $missed))
  (memory (export "memory") 1)
  (func (export "a") (param $p i32) (param $c i32)
    (i32.store (i32.shl (local.get $p) (i32.const 3)) (i32.const 1))
    (i32.store offset=4 (i32.shl (local.get $c) (i32.const 3)) (local.get $c))
    (if (i32.ne (i32.load (i32.shl (local.get $p) (i32.const 3))) (i32.const 1))
      (then (call $missed)))))
