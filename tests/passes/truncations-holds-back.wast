;; passes: simplify dead-code tidy truncations tidy
;; Each test lets through a float on which the conversion traps.
(module
  (func $too_great (export "too_great") (param $x f32) (result i32)
    (if (result i32) (f32.lt (f32.abs (local.get $x)) (f32.const 0x1p32))
      (then (i32.trunc_f32_s (local.get $x)))
      (else (i32.const 0x80000000))))
  (func $negative (export "negative") (param $x f32) (result i32)
    (if (result i32) (i32.and (f32.lt (local.get $x) (f32.const 0x1p32)) (f32.ge (local.get $x) (f32.const -2)))
      (then (i32.trunc_f32_u (local.get $x)))
      (else (i32.const 0))))
  (func $other_sign (export "other_sign") (param $x f32) (result i32)
    (if (result i32) (f32.lt (f32.abs (local.get $x)) (f32.const 0x1p31))
      (then (i32.trunc_f32_u (local.get $x)))
      (else (i32.const 0)))))
(assert_trap (invoke "too_great" (f32.const 2147483648)) "integer overflow")
(assert_trap (invoke "negative" (f32.const -1.5)) "integer overflow")
(assert_trap (invoke "other_sign" (f32.const -1.5)) "integer overflow")
(assert_return (invoke "other_sign" (f32.const 1.5)) (i32.const 1))
