;; passes: unswitch tidy
(module
  (func $on_a_parameter (export "on_a_parameter") (param $n i32) (param $add i32) (result i32) (local $sum i32)
    (loop $again
      (local.set $sum
        (if (result i32) (local.get $add)
          (then (i32.add (local.get $sum) (local.get $n)))
          (else (i32.sub (local.get $sum) (i32.const 1)))))
      (if (local.get $add) (then (local.set $sum (i32.shl (local.get $sum) (i32.const 1)))))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum))
  ;; The first loop leaves straight into the second, whose test is of what the first has computed.
  (func $in_a_row (export "in_a_row") (param $n i32) (param $k i32) (result i32) (local $a i32) (local $b i32)
    (loop $first
      (if (i32.gt_s (local.get $k) (i32.const 5)) (then (local.set $a (i32.add (local.get $a) (i32.const 1)))))
      (br_if $first (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (loop $second
      (if (local.get $a) (then (local.set $b (i32.add (local.get $b) (i32.const 10)))))
      (br_if $second (local.tee $k (i32.sub (local.get $k) (i32.const 1)))))
    (i32.add (local.get $a) (local.get $b))))
(assert_return (invoke "on_a_parameter" (i32.const 3) (i32.const 1)) (i32.const 34))
(assert_return (invoke "on_a_parameter" (i32.const 3) (i32.const 0)) (i32.const -3))
(assert_return (invoke "in_a_row" (i32.const 3) (i32.const 6)) (i32.const 63))
(assert_return (invoke "in_a_row" (i32.const 3) (i32.const 5)) (i32.const 0))
