;; passes: devirtualize
(module
  (table 3 funcref) (elem (i32.const 0) $seven $pair)
  (func $seven (result i32) (i32.const 7))
  (func $pair (result i32 i32) (i32.const 1) (i32.const 2))
  (func $constant (export "constant") (result i32) (call_indirect (result i32) (i32.const 0)))
  (func $few (export "few") (param i32) (result i32 i32) (call_indirect (result i32 i32) (local.get 0))))
(assert_return (invoke "constant") (i32.const 7))
(assert_return (invoke "few" (i32.const 1)) (i32.const 1) (i32.const 2))
(assert_trap (invoke "few" (i32.const 0)) "indirect call type mismatch")
(assert_trap (invoke "few" (i32.const 2)) "uninitialized element")
(assert_trap (invoke "few" (i32.const 3)) "undefined element")
