;; x is 6 wherever x - 6 is not true.
(module
  (import "env" "missed" (func $missed))
  (func (export "a") (param $n i32)
    (br_if 0 (i32.sub (local.get $n) (i32.const 6)))
    (if (i32.ne (i32.mul (local.get $n) (local.get $n)) (i32.const 36))
      (then (call $missed)))))
