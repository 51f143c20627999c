;; passes: unswitch
(module
  (memory 1)
  (func $varies (export "varies") (param $n i32) (result i32) (local $sum i32)
    (loop $again
      (if (i32.gt_u (local.get $n) (i32.const 2)) (then (local.set $sum (i32.add (local.get $sum) (local.get $n)))))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum))
  ;; The operands do not change, but the division must not trap before the store.
  (func $may_trap (export "may_trap") (param $n i32) (param $by i32) (result i32) (local $sum i32)
    (loop $again
      (i32.store (i32.const 0) (local.get $n))
      (if (i32.div_u (i32.const 8) (local.get $by)) (then (local.set $sum (i32.add (local.get $sum) (local.get $n)))))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum))
  (func $stored (export "stored") (result i32) (i32.load (i32.const 0))))
(assert_return (invoke "varies" (i32.const 4)) (i32.const 7))
(assert_return (invoke "may_trap" (i32.const 3) (i32.const 2)) (i32.const 6))
(assert_trap (invoke "may_trap" (i32.const 9) (i32.const 0)) "integer divide by zero")
(assert_return (invoke "stored") (i32.const 9))
