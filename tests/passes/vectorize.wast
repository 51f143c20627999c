;; passes: simplify dead-code tidy vectorize
(module
  (memory (export "memory") 1)
  (func (export "fill") (local $at i32)
    (loop $next
      (i32.store8 (local.get $at) (i32.rem_u (i32.mul (local.get $at) (local.get $at)) (i32.const 61)))
      (br_if $next (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 1))) (i32.const 65536)))))
  (func (export "digest") (result i64) (local $at i32) (local $sum i64)
    (loop $next
      (local.set $sum (i64.add (i64.rotl (local.get $sum) (i64.const 7)) (i64.load (local.get $at))))
      (br_if $next (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 8))) (i32.const 65536))))
    (local.get $sum))
  ;; It has been unrolled by two.
  (func $scale (export "scale") (param $to i32) (param $from i32) (param $n i32)
    (loop $next
      (f64.store (local.get $to) (f64.mul (f64.load (local.get $from)) (f64.const 3)))
      (f64.store offset=8 (local.get $to) (f64.mul (f64.load offset=8 (local.get $from)) (f64.const 3)))
      (local.set $to (i32.add (local.get $to) (i32.const 16)))
      (local.set $from (i32.add (local.get $from) (i32.const 16)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
  ;; The sum needs lanes of 16 bits.
  (func $average (export "average") (param $to i32) (param $from i32) (param $n i32)
    (loop $next
      (i32.store8 (local.get $to)
        (i32.shr_u (i32.add (i32.load8_u (local.get $from)) (i32.load8_u offset=1 (local.get $from))) (i32.const 1)))
      (local.set $to (i32.add (local.get $to) (i32.const 1)))
      (local.set $from (i32.add (local.get $from) (i32.const 1)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
  ;; Each lane collects its own sum.
  (func $total (export "total") (param $from i32) (param $n i32) (result i32) (local $sum i32)
    (loop $next
      (local.set $sum (i32.add (local.get $sum) (i32.load16_s (local.get $from))))
      (local.set $from (i32.add (local.get $from) (i32.const 2)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum))
  ;; Two trips share each register.
  (func $add_v128 (export "add_v128") (param $to i32) (param $from i32) (param $n i32)
    (loop $next
      (v128.store (local.get $to) (i16x8.add (v128.load (local.get $to)) (v128.load (local.get $from))))
      (local.set $to (i32.add (local.get $to) (i32.const 16)))
      (local.set $from (i32.add (local.get $from) (i32.const 16)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))))
(assert_return (invoke "fill"))
;; The arrays are apart, the same, and so near that one trip feeds the next.
(assert_return (invoke "scale" (i32.const 4096) (i32.const 8192) (i32.const 1)))
(assert_return (invoke "scale" (i32.const 4096) (i32.const 8192) (i32.const 64)))
(assert_return (invoke "scale" (i32.const 4096) (i32.const 8192) (i32.const 101)))
(assert_return (invoke "scale" (i32.const 4096) (i32.const 4096) (i32.const 70)))
(assert_return (invoke "scale" (i32.const 4104) (i32.const 4096) (i32.const 70)))
(assert_return (invoke "scale" (i32.const 4096) (i32.const 4104) (i32.const 70)))
(assert_return (invoke "digest") (i64.const 6715675091652751035))
(assert_return (invoke "average" (i32.const 4096) (i32.const 8192) (i32.const 1)))
(assert_return (invoke "average" (i32.const 4096) (i32.const 8192) (i32.const 64)))
(assert_return (invoke "average" (i32.const 4096) (i32.const 8192) (i32.const 101)))
(assert_return (invoke "average" (i32.const 4096) (i32.const 4096) (i32.const 70)))
(assert_return (invoke "average" (i32.const 4104) (i32.const 4096) (i32.const 70)))
(assert_return (invoke "average" (i32.const 4096) (i32.const 4104) (i32.const 70)))
(assert_return (invoke "digest") (i64.const -8488643976828102593))
(assert_return (invoke "add_v128" (i32.const 4096) (i32.const 8192) (i32.const 1)))
(assert_return (invoke "add_v128" (i32.const 4096) (i32.const 8192) (i32.const 64)))
(assert_return (invoke "add_v128" (i32.const 4096) (i32.const 8192) (i32.const 101)))
(assert_return (invoke "add_v128" (i32.const 4096) (i32.const 4096) (i32.const 70)))
(assert_return (invoke "add_v128" (i32.const 4104) (i32.const 4096) (i32.const 70)))
(assert_return (invoke "add_v128" (i32.const 4096) (i32.const 4104) (i32.const 70)))
(assert_return (invoke "digest") (i64.const 8636757895223561224))
(assert_return (invoke "total" (i32.const 100) (i32.const 3)) (i32.const 29550))
(assert_return (invoke "total" (i32.const 100) (i32.const 64)) (i32.const 499860))
(assert_return (invoke "total" (i32.const 100) (i32.const 1003)) (i32.const 7767264))
;; The memory ends at the last element, and then one short of it. The stores before the trap stay.
(assert_return (invoke "average" (i32.const 65436) (i32.const 0) (i32.const 100)))
(assert_trap (invoke "average" (i32.const 65437) (i32.const 9) (i32.const 100)) "out of bounds memory access")
(assert_return (invoke "digest") (i64.const 6420634443834149350))
(assert_return (invoke "total" (i32.const 65336) (i32.const 100)) (i32.const 834319))
(assert_trap (invoke "total" (i32.const 65338) (i32.const 100)) "out of bounds memory access")
