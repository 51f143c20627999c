;; passes: simplify dead-code tidy vectorize
(module
  (memory (export "memory") 1)
  (func (export "fill") (local $at i32)
    (loop $next
      (i64.store8 (local.get $at)
        (i64.rem_u (i64.extend_i32_u (i32.mul (local.get $at) (local.get $at))) (i64.const 61)))
      (br_if $next (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 1))) (i32.const 65536)))))
  (func (export "digest") (result i64) (local $at i32) (local $sum i64)
    (loop $next
      (local.set $sum (i64.add (i64.rotl (local.get $sum) (i64.const 7)) (i64.load (local.get $at))))
      (br_if $next (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 8))) (i32.const 65536))))
    (local.get $sum))
  ;; Each trip loads what the one before stored.
  (func $prefix (export "prefix") (param $at i32) (param $n i32)
    (loop $next
      (i32.store offset=4 (local.get $at) (i32.add (i32.load (local.get $at)) (i32.const 1)))
      (local.set $at (i32.add (local.get $at) (i32.const 4)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
  ;; The order of a sum of floats shows in its result.
  (func $float_sum (export "float_sum") (param $at i32) (param $n i32) (result i32) (local $sum f32)
    (loop $next
      (local.set $sum (f32.add (local.get $sum) (f32.convert_i32_s (i32.load (local.get $at)))))
      (local.set $at (i32.add (local.get $at) (i32.const 4)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (i32.reinterpret_f32 (local.get $sum)))
  ;; A trip may trap.
  (func $divide (export "divide") (param $at i32) (param $n i32)
    (loop $next
      (i32.store8 (local.get $at) (i32.div_u (i32.const 200) (i32.load8_u (local.get $at))))
      (local.set $at (i32.add (local.get $at) (i32.const 1)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
  ;; Each element would need a load and a shuffle of its own.
  (func $column (export "column") (param $at i32) (param $n i32)
    (loop $next
      (i32.store8 (local.get $at) (i32.add (i32.load8_u (local.get $at)) (i32.const 1)))
      (local.set $at (i32.add (local.get $at) (i32.const 40)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))))
(assert_return (invoke "fill"))
(assert_return (invoke "prefix" (i32.const 400) (i32.const 99)))
(assert_return (invoke "float_sum" (i32.const 4000) (i32.const 500)) (i32.const 1382812883))
(assert_return (invoke "column" (i32.const 9000) (i32.const 99)))
(assert_trap (invoke "divide" (i32.const 20009) (i32.const 99)) "integer divide by zero")
(assert_return (invoke "digest") (i64.const 7241719391059080732))
