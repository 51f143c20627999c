;; passes: hoist tidy
(module
  (memory 1) (data (i32.const 0) "\02")
  (func $run (export "run") (param $p i32) (param $n i32) (param $k i32) (result i32) (local $sum i32)
    (loop $again
      (local.set $sum (i32.add (local.get $sum) (i32.load (i32.add (local.get $p) (i32.const 4)))))
      (i32.store offset=8 (local.get $p) (local.get $sum))
      (local.set $sum (i32.add (local.get $sum) (i32.mul (local.get $k) (local.get $k))))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum)))
(assert_return (invoke "run" (i32.const 16) (i32.const 3) (i32.const 5)) (i32.const 75))
(assert_trap (invoke "run" (i32.const -5) (i32.const 3) (i32.const 5)) "out of bounds memory access")
