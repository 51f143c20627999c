;; passes: jump-threading
(module
  (func $test_may_trap (export "test_may_trap") (param $x i32) (result i32)
    (if (i32.div_u (i32.const 1) (if (result i32) (local.get $x) (then (local.get $x)) (else (i32.const 0))))
      (then (return (i32.const 1))))
    (i32.const 2))
  (func $plain_loop (export "plain_loop") (result i32) (local $i i32)
    (loop $again
      (if (i32.lt_u (local.get $i) (i32.const 3))
        (then (local.set $i (i32.add (local.get $i) (i32.const 1))) (br $again))))
    (local.get $i)))
(assert_trap (invoke "test_may_trap" (i32.const 0)) "integer divide by zero")
(assert_return (invoke "plain_loop") (i32.const 3))
