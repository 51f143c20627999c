;; A float that equals 6 is 6.
(module
  (import "env" "missed" (func $missed))
  (func (export "a") (param $k f64)
    (br_if 0 (f64.ne (local.get $k) (f64.const 6)))
    (if (f64.ne (f64.mul (local.get $k) (local.get $k)) (f64.const 36))
      (then (call $missed)))))
