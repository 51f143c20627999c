;; passes: simplify dead-code tidy unroll
(module
  (memory 1)
  (func $grow (result i32) (memory.grow (i32.const 1)))
  (func $unknown_bound (export "unknown_bound") (param $n i32) (result i32) (local $i i32)
    (loop $next (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 2))) (local.get $n))))
    (local.get $i))
  (func $steps_over_its_bound (export "steps_over_its_bound") (local $i i32)
    (loop $next
      (i32.store (local.get $i) (i32.const 1))
      (br_if $next (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 4))) (i32.const 10)))))
  (func $calls (export "calls") (result i32) (local $i i32)
    (loop $next
      (drop (call $grow))
      (br_if $next (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 2))))
    (memory.size)))
(assert_return (invoke "unknown_bound" (i32.const 5)) (i32.const 6))
(assert_trap (invoke "steps_over_its_bound") "out of bounds memory access")
(assert_return (invoke "calls") (i32.const 3))
