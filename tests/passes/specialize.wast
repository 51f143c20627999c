;; passes: specialize prune propagate
(module
  (func $digits (param $n i32) (param $base i32) (result i32)
    (if (i32.eqz (local.get $n)) (then (return (i32.const 0))))
    (i32.add (call $digits (i32.div_u (local.get $n) (local.get $base)) (local.get $base)) (i32.const 1)))
  (func $passes_on (param $n i32) (param $bits i32) (result i32)
    (call $digits (local.get $n) (i32.shl (i32.const 1) (local.get $bits))))
  (func $run (export "run") (param $n i32) (result i32 i32 i32)
    (call $digits (local.get $n) (i32.const 10))
    (call $passes_on (local.get $n) (i32.const 4))
    (call $passes_on (local.get $n) (i32.const 1))))
(assert_return (invoke "run" (i32.const 255)) (i32.const 3) (i32.const 2) (i32.const 8))
