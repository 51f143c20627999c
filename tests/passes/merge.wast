;; passes: merge merge-similar prune
;; flags: -Oz
(module
  (memory 1)
  (func $leaf (param i32) (result i32) (i32.mul (local.get 0) (local.get 0)))
  (func $same_leaf (param i32) (result i32) (i32.mul (local.get 0) (local.get 0)))
  ;; Equal once their callees are one. Both are exported, so both stay.
  (func $twice (export "twice") (param i32) (result i32)
    (call $leaf (i32.xor (i32.const 1) (call $leaf (i32.add (local.get 0) (i32.const 2))))))
  (func $same_twice (export "same_twice") (param i32) (result i32)
    (call $same_leaf (i32.xor (i32.const 1) (call $same_leaf (i32.add (local.get 0) (i32.const 2))))))
  ;; The addresses vary alike and share a parameter. The 5 that is stored has its own, and the last 5 none.
  (func $low (export "low") (param i32) (result i32)
    (i32.store (i32.const 8) (i32.const 5))
    (i32.store8 offset=1 (i32.const 8) (local.get 0))
    (i32.store8 offset=2 (i32.const 8) (i32.clz (local.get 0)))
    (i32.store8 offset=3 (i32.const 8) (i32.ctz (local.get 0)))
    (i32.add (i32.load (i32.const 8)) (i32.const 5)))
  (func $high (export "high") (param i32) (result i32)
    (i32.store (i32.const 16) (i32.const 16))
    (i32.store8 offset=1 (i32.const 16) (local.get 0))
    (i32.store8 offset=2 (i32.const 16) (i32.clz (local.get 0)))
    (i32.store8 offset=3 (i32.const 16) (i32.ctz (local.get 0)))
    (i32.add (i32.load (i32.const 16)) (i32.const 5))))
(assert_return (invoke "twice" (i32.const 1)) (i32.const 64))
(assert_return (invoke "same_twice" (i32.const 1)) (i32.const 64))
(assert_return (invoke "low" (i32.const 2)) (i32.const 0x011e020a))
(assert_return (invoke "high" (i32.const 2)) (i32.const 0x011e0215))
