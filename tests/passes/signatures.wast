;; passes: dead-code signatures
(module
  (func $count (param $passed_on i64) (param $n i32) (result f32 i32)
    (if (i32.eqz (local.get $n)) (then (return (f32.const 1) (i32.const 0))))
    (local.set $n (call $count (local.get $passed_on) (i32.sub (local.get $n) (i32.const 1))))
    (drop)
    (f32.const 2) (i32.add (local.get $n) (i32.const 1)))
  (func $run (export "run") (param $n i32) (result i32) (return (call $count (i64.const 1) (local.get $n)))))
(assert_return (invoke "run" (i32.const 3)) (i32.const 3))
