;; passes: simplify dead-code tidy vectorize
(module
  (memory (export "memory") 1)
  ;; The remainder comes from a multiplication by the reciprocal.
  (func $fill (export "fill") (local $at i32)
    (loop $next
      (i32.store8 (local.get $at) (i32.rem_u (i32.mul (local.get $at) (local.get $at)) (i32.const 251)))
      (br_if $next (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 1))) (i32.const 65536)))))
  (func (export "digest") (result i64) (local $at i32) (local $sum i64)
    (loop $next
      (local.set $sum (i64.add (i64.rotl (local.get $sum) (i64.const 7)) (i64.load (local.get $at))))
      (br_if $next (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 8))) (i32.const 65536))))
    (local.get $sum))
  ;; The bytes between are stored again as they were.
  (func $every_other (export "every_other") (param $at i32) (param $n i32)
    (loop $next
      (i32.store8 (local.get $at) (i32.add (i32.load8_u (local.get $at)) (i32.const 1)))
      (local.set $at (i32.add (local.get $at) (i32.const 2)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
  ;; The two channels share their loads, and the signed division needs no multiplication.
  (func $mono (export "mono") (param $to i32) (param $from i32) (param $n i32)
    (loop $next
      (i32.store16 (local.get $to)
        (i32.div_s (i32.add (i32.load16_s (local.get $from)) (i32.load16_s offset=2 (local.get $from))) (i32.const 2)))
      (local.set $to (i32.add (local.get $to) (i32.const 2)))
      (local.set $from (i32.add (local.get $from) (i32.const 4)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
  ;; It reads backward, so the guard must also see that it stays above address 0.
  (func $reverse (export "reverse") (param $to i32) (param $from i32) (param $n i32)
    (loop $next
      (i32.store (local.get $to) (i32.load offset=64 (local.get $from)))
      (local.set $to (i32.add (local.get $to) (i32.const 4)))
      (local.set $from (i32.sub (local.get $from) (i32.const 4)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
  ;; Unrolled as LLVM does it: `i | 4` is `i + 4`, and the second element is loaded first. No shuffle is needed.
  (func $total (export "total") (param $from i32) (param $end i32) (result i32) (local $i i32) (local $sum i32)
    (loop $next
      (local.set $sum
        (i32.add (i32.load (i32.add (local.get $from) (i32.or (local.get $i) (i32.const 4))))
          (i32.add (i32.load (i32.add (local.get $from) (local.get $i))) (local.get $sum))))
      (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 8))) (local.get $end))))
    (local.get $sum)))
(assert_return (invoke "fill"))
(assert_return (invoke "every_other" (i32.const 9000) (i32.const 99)))
;; The last byte of the memory is the last that it stores to.
(assert_return (invoke "every_other" (i32.const 65409) (i32.const 64)))
(assert_return (invoke "digest") (i64.const 4354911471093695058))
(assert_return (invoke "mono" (i32.const 4096) (i32.const 8192) (i32.const 101)))
(assert_return (invoke "mono" (i32.const 8200) (i32.const 8192) (i32.const 101)))
(assert_return (invoke "digest") (i64.const 7114757555426548850))
;; The arrays are apart, and then they cross.
(assert_return (invoke "reverse" (i32.const 4096) (i32.const 8192) (i32.const 101)))
(assert_return (invoke "reverse" (i32.const 8000) (i32.const 8192) (i32.const 101)))
(assert_return (invoke "digest") (i64.const -384160599267262935))
;; The address falls to zero, and then below it. With its offset it would still be in bounds.
(assert_return (invoke "reverse" (i32.const 4096) (i32.const 252) (i32.const 64)))
(assert_trap (invoke "reverse" (i32.const 5000) (i32.const 248) (i32.const 64)) "out of bounds memory access")
(assert_return (invoke "digest") (i64.const 3036470904685857269))
(assert_return (invoke "total" (i32.const 100) (i32.const 808)) (i32.const 336046684))
