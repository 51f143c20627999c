;; Both sides store c, which one of them knows to be 0.
(module
  (import "env" "missed" (func $missed))
  (memory (export "memory") 1)
  (func (export "a") (param $p i32) (param $c i32)
    (if (local.get $c) (then (i32.store (local.get $p) (local.get $c)) (i32.store offset=16
        (local.get $p) (local.get $c))) (else (i32.store offset=20 (local.get $p) (local.get $p))
        (i32.store (local.get $p) (local.get $c))))
    (if (i32.ne (i32.load (local.get $p)) (local.get $c)) (then (call $missed)))))
