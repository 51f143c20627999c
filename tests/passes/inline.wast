;; passes: inline prune tidy
(module
  (func $ordered (param $a i32) (param $b i32) (result i32 i32)
    (if (i32.lt_s (local.get $a) (local.get $b)) (then (return (local.get $a) (local.get $b))))
    (local.get $b) (local.get $a))
  (func $distance (param i32 i32) (result i32) (i32.sub (call $ordered (local.get 0) (local.get 1))))
  (func $run (export "run") (param i32) (result i32) (call $distance (local.get 0) (i32.const 10))))
(assert_return (invoke "run" (i32.const 3)) (i32.const -7))
(assert_return (invoke "run" (i32.const 12)) (i32.const -2))
