(module
  (func $maximum_with_zero (param f32) (result f32) (f32.max (local.get 0) (f32.const 0)))
  (func $minimum_with_a_constant (param v128) (result v128) (f64x2.min (v128.const f64x2 1 1) (local.get 0)))
  (func $choice_of_zero (param f64 f64) (result f64)
    (select (local.get 0) (f64.const 0) (f64.lt (local.get 0) (local.get 1))))
  (func $test_for_nan (param f32 i32) (result i32)
    (select (i32.const 0) (local.get 1) (f32.ne (local.get 0) (local.get 0)))))
