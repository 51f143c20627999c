;; passes: if-conversion
;; flags: --train
(module
  (func $diamond (export "diamond") (param i32) (result i32)
    (if (result i32) (i32.and (local.get 0) (i32.const 1))
      (then (i32.add (i32.mul (local.get 0) (i32.const 3)) (i32.const 1)))
      (else (i32.shr_u (local.get 0) (i32.const 1)))))
  (func $triangle (export "triangle") (param i32 i64) (result i64)
    (block (br_if 0 (i32.and (local.get 0) (i32.const 2))) (local.set 1 (i64.sub (i64.const 0) (local.get 1))))
    (local.get 1))
  (func (export "train") (local $n i32)
    (loop $again
      (drop (call $diamond (local.get $n)))
      (drop (call $triangle (local.get $n) (i64.const 1)))
      (br_if $again (i32.ne (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 100))))))
(assert_return (invoke "diamond" (i32.const 5)) (i32.const 16))
(assert_return (invoke "diamond" (i32.const 6)) (i32.const 3))
(assert_return (invoke "triangle" (i32.const 2) (i64.const 7)) (i64.const 7))
(assert_return (invoke "triangle" (i32.const 1) (i64.const 7)) (i64.const -7))
