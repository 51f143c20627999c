;; Equal values have no difference.
(module
  (import "env" "missed" (func $missed))
  (func (export "a") (param $n i32) (param $k i32)
    (br_if 0 (i32.ne (local.get $n) (local.get $k)))
    (if (i32.sub (local.get $n) (local.get $k)) (then (call $missed)))))
