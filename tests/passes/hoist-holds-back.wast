;; passes: hoist tidy
(module
  (memory 1)
  (global $trips (export "trips") (mut i32) (i32.const 0))
  (func $guarded (export "guarded") (param $p i32) (param $n i32) (result i32) (local $sum i32)
    (loop $again
      (if (i32.gt_s (local.get $p) (i32.const 0))
        (then (local.set $sum (i32.div_u (i32.load (local.get $p)) (local.get $p)))))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum))
  (func $write_comes_first (export "write_comes_first") (param $p i32) (param $n i32)
    (loop $again
      (global.set $trips (i32.add (global.get $trips) (i32.const 1)))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.load (local.get $p)))))))
  (func $may_alias (export "may_alias") (param $p i32) (param $q i32) (result i32) (local $x i32)
    (loop $again
      (i32.store (local.get $q) (local.tee $x (i32.add (i32.load (local.get $p)) (i32.const 1))))
      (br_if $again (i32.lt_u (local.get $x) (i32.const 3))))
    (local.get $x)))
(assert_return (invoke "guarded" (i32.const -1) (i32.const 3)) (i32.const 0))
(assert_trap (invoke "write_comes_first" (i32.const -1) (i32.const 3)) "out of bounds memory access")
(assert_return (get "trips") (i32.const 1))
(assert_return (invoke "may_alias" (i32.const 8) (i32.const 8)) (i32.const 3))
