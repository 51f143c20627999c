;; passes: specialize
(module
  (func $decides_nothing (param i32 i32) (result i32) (i32.add (local.get 0) (local.get 1)))
  (func $callers_agree (param i32 i32) (result i32) (i32.div_u (local.get 0) (local.get 1)))
  (func $run (export "run") (param $n i32) (result i32 i32 i32)
    (call $decides_nothing (local.get $n) (i32.const 1))
    (call $decides_nothing (local.get $n) (i32.const 2))
    (call $callers_agree (local.get $n) (i32.const 3))))
(assert_return (invoke "run" (i32.const 6)) (i32.const 7) (i32.const 8) (i32.const 2))
