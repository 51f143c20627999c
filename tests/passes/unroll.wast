;; passes: simplify dead-code tidy unroll propagate simplify dead-code tidy
(module
  (memory 1)
  (data (i32.const 0) "\01\02\03\00")
  (func $sum (export "sum") (param $p i32) (result i32) (local $i i32) (local $sum i32)
    (loop $next
      (local.set $sum (i32.add (local.get $sum) (i32.load8_u (i32.add (local.get $p) (local.get $i)))))
      (br_if $next (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 3))))
    (local.get $sum))
  (func $leaves_early (export "leaves_early") (param $x i32) (result i32) (local $bit i32)
    (local.set $bit (i32.const 1))
    (block $found
      (loop $next
        (br_if $found (i32.and (local.get $x) (local.get $bit)))
        (br_if $next (i32.lt_u (local.tee $bit (i32.shl (local.get $bit) (i32.const 1))) (i32.const 8)))))
    (local.get $bit)))
(assert_return (invoke "sum" (i32.const 0)) (i32.const 6))
(assert_trap (invoke "sum" (i32.const 65534)) "out of bounds memory access")
(assert_return (invoke "leaves_early" (i32.const 6)) (i32.const 2))
(assert_return (invoke "leaves_early" (i32.const 16)) (i32.const 8))
