;; passes: merge merge-similar
;; flags: -Oz
(module
  (func $a (export "a") (param i32) (result i32)
    (i32.add (i32.mul (i32.xor (i32.rotl (i32.mul (i32.sub (i32.popcnt (local.get 0)) (local.get 0))
      (local.get 0)) (local.get 0)) (local.get 0)) (i32.const 3)) (i32.clz (local.get 0))))
  (func $other_operator (export "other_operator") (param i32) (result i32)
    (i32.add (i32.mul (i32.xor (i32.rotl (i32.mul (i32.sub (i32.popcnt (local.get 0)) (local.get 0))
      (local.get 0)) (local.get 0)) (local.get 0)) (i32.const 3)) (i32.ctz (local.get 0))))
  (func $too_small (export "too_small") (result i32) (i32.const 1))
  (func $also_too_small (export "also_too_small") (result i32) (i32.const 2))
  (func $tail (export "tail") (result i32) (return_call $a (i32.const 1)))
  (func $same_tail (export "same_tail") (result i32) (return_call $a (i32.const 1))))
(assert_return (invoke "other_operator" (i32.const 1)) (i32.const 3))
(assert_return (invoke "also_too_small") (i32.const 2))
(assert_return (invoke "same_tail") (i32.const 34))
