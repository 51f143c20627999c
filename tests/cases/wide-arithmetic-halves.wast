;; The halves of a wide result are separate values, which chain into each other or go unused.
(module
  (func (export "multiply-add") (param i64 i64 i64 i64) (result i64 i64)
    (i64.add128
      (i64.add128 (i64.mul_wide_u (local.get 0) (local.get 1)) (local.get 2) (i64.const 0))
      (local.get 3) (i64.const 0)))
  (func (export "high") (param i64 i64) (result i64)
    (i64.mul_wide_s (local.get 0) (local.get 1))
    (local.set 0) (drop) (local.get 0))
  (func (export "negate") (param i64 i64) (result i64 i64)
    (i64.sub128 (i64.const 0) (i64.const 0) (local.get 0) (local.get 1)))
  (func (export "late-operand") (param i64 i64 i64) (result i64 i64) (local $low i64)
    (local.tee $low (i64.add (local.get 0) (local.get 1)))
    (i64.add
      (i64.add (local.get 2) (i64.rotl (local.get $low) (i64.const 4)))
      (i64.extend_i32_u (i64.lt_u (local.get $low) (local.get 0))))))

(assert_return (invoke "multiply-add" (i64.const -1) (i64.const -1) (i64.const -1) (i64.const -1)) (i64.const -1) (i64.const -1))
(assert_return (invoke "high" (i64.const -1) (i64.const 5)) (i64.const -1))
(assert_return (invoke "negate" (i64.const 1) (i64.const 0)) (i64.const -1) (i64.const -1))
(assert_return (invoke "late-operand" (i64.const -1) (i64.const 2) (i64.const 100)) (i64.const 1) (i64.const 117))
