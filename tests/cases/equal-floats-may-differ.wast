;; A comparison of floats does not show their bits: zero has two signs, and a NaN equals nothing.
(module
  (func (export "sign-of-zero") (param $x f64) (result f64)
    (if (f64.eq (local.get $x) (f64.const 0)) (then (return (f64.copysign (f64.const 1) (local.get $x)))))
    (f64.const 0))
  (func (export "sign-of-negative-zero") (param $x f32) (result f32)
    (if (f32.ne (local.get $x) (f32.const -0)) (then (return (f32.const 0))))
    (f32.copysign (f32.const 1) (local.get $x)))
  (func (export "choose") (param $x f32) (param $y f32) (result f32)
    (select (local.get $x) (local.get $y) (f32.eq (local.get $x) (local.get $y)))))
(assert_return (invoke "sign-of-zero" (f64.const -0)) (f64.const -1))
(assert_return (invoke "sign-of-negative-zero" (f32.const 0)) (f32.const 1))
(assert_return (invoke "choose" (f32.const -0) (f32.const 0)) (f32.const -0))
