;; q is p - 8 or p + 16.
(module
  (import "env" "missed" (func $missed))
  (memory (export "memory") 1)
  (func (export "a") (param $p i32) (param $c i32) (local $a i32) (local $q i32)
    (local.set $a (i32.load (local.get $p)))
    (i32.store (if (result i32) (local.get $c) (then (i32.store offset=64 (local.get $p)
        (local.get $c)) (i32.add (local.get $p) (i32.const -8))) (else (i32.add (local.get $p)
        (i32.const 16)))) (local.get $c))
    (if (i32.ne (local.get $a) (i32.load (local.get $p))) (then (call $missed)))))
