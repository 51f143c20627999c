;; Both choices are 6.
(module
  (import "env" "missed" (func $missed))
  (func (export "a") (param $n i32)
    (if (i32.ne (select (local.get $n) (i32.const 6) (i32.eq (local.get $n) (i32.const 6)))
        (i32.const 6)) (then (call $missed)))))
