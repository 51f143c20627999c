;; passes: dead-code signatures
(module
  (table 1 funcref) (elem (i32.const 0) $in_table)
  (func $in_table (param i32) (result i32) (i32.const 1))
  (func $swaps (param $a i32) (param $b i32) (result i32)
    (if (result i32) (local.get $a) (then (local.get $a)) (else (call $swaps (local.get $b) (local.get $a)))))
  (func $exported (export "exported") (param i32 i32) (result i32)
    (drop (call_indirect (param i32) (result i32) (i32.const 0) (local.get 0)))
    (call $swaps (local.get 0) (i32.const 4))))
(assert_return (invoke "exported" (i32.const 0) (i32.const 0)) (i32.const 4))
