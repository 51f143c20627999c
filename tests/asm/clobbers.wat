(module
  (global $count (mut i32) (i32.const 0))
  (func $small (global.set $count (i32.add (global.get $count) (i32.const 1))))
  ;; The callee changes no register, so the arguments stay where they are, and there is no frame.
  (func $values_stay_across_a_small_callee (param i32 f64) (result i32 f64)
    (call $small) (local.get 0) (local.get 1)))
