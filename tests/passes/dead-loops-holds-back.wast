;; passes: simplify dead-loops
(module
  (memory 1)
  (func $steps_over_its_bound (local $i i32)
    (loop (br_if 0 (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 2))) (i32.const 7)))))
  (func $bound_may_be_greatest (param $n i32) (local $i i32)
    (loop (br_if 0 (i32.le_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n)))))
  (func $result_is_used (export "result_is_used") (result i32) (local $i i32)
    (loop (br_if 0 (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 3))) (i32.const 7))))
    (local.get $i))
  (func $may_trap (export "may_trap") (local $i i32)
    (loop
      (drop (i32.load (local.get $i)))
      (br_if 0 (local.tee $i (i32.add (local.get $i) (i32.const 1)))))))
(assert_return (invoke "result_is_used") (i32.const 9))
(assert_trap (invoke "may_trap") "out of bounds memory access")
