;; passes: inline
;; flags: --train
;; Without counts, the call in the loop would be inlined and the one behind the test would not.
(module
  (func $mix (export "mix") (param i32) (result i32)
    (local.set 0 (i32.mul (i32.xor (local.get 0) (i32.shr_u (local.get 0) (i32.const 16))) (i32.const 7)))
    (local.set 0 (i32.mul (i32.xor (local.get 0) (i32.shr_u (local.get 0) (i32.const 15))) (i32.const 9)))
    (local.set 0 (i32.mul (i32.xor (local.get 0) (i32.shr_u (local.get 0) (i32.const 14))) (i32.const 11)))
    (i32.mul (i32.xor (local.get 0) (i32.shr_u (local.get 0) (i32.const 13))) (i32.const 13)))
  (func $pick (export "pick") (param $x i32) (param $rounds i32) (result i32)
    (if (i32.eqz (local.get $rounds)) (then (return (call $mix (local.get $x)))))
    (loop $again
      (local.set $x (call $mix (local.get $x)))
      (br_if $again (local.tee $rounds (i32.sub (local.get $rounds) (i32.const 1)))))
    (local.get $x))
  (table funcref (elem $pick))
  (func (export "train") (local $n i32)
    (loop $again
      (drop (call_indirect (param i32 i32) (result i32) (local.get $n) (i32.const 0) (i32.const 0)))
      (br_if $again (i32.ne (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 100))))))
(assert_return (invoke "pick" (i32.const 1) (i32.const 0)) (i32.const 9009))
(assert_return (invoke "pick" (i32.const 1) (i32.const 1)) (i32.const 9009))
