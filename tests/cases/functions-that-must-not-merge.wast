;; Functions that look alike and cannot share a body.
(module
  (memory 1) (data (i32.const 0) "\01\02\03\04")
  ;; An offset is no constant, and the order of operands matters.
  (func $first (export "first") (result i32) (i32.load8_u (i32.const 0)))
  (func $second (export "second") (result i32) (i32.load8_u offset=1 (i32.const 0)))
  (func $minus (export "minus") (param i32 i32) (result i32) (i32.sub (local.get 0) (local.get 1)))
  (func $reversed (export "reversed") (param i32 i32) (result i32) (i32.sub (local.get 1) (local.get 0)))
  ;; Lanes cannot be a parameter.
  (func $lane0 (export "lane0") (param v128) (result i32)
    (i32.popcnt (i32.clz (i32.ctz (i32.clz (i32.popcnt (i8x16.extract_lane_u 0 (i8x16.abs
      (i8x16.shuffle 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 (local.get 0) (local.get 0))))))))))
  (func $lane1 (export "lane1") (param v128) (result i32)
    (i32.popcnt (i32.clz (i32.ctz (i32.clz (i32.popcnt (i8x16.extract_lane_u 0 (i8x16.abs
      (i8x16.shuffle 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 (local.get 0) (local.get 0))))))))))
  ;; A call of a shared body would take a frame for each step.
  (table 2 funcref) (elem (i32.const 0) $even $odd)
  (func $even (export "even") (param i32) (result i32)
    (if (i32.eqz (local.get 0)) (then (return (i32.const 1))))
    (i32.store offset=8 (i32.const 0) (i32.popcnt (i32.clz (i32.ctz (local.get 0)))))
    (return_call_indirect (param i32) (result i32) (i32.sub (local.get 0) (i32.const 1)) (i32.const 1)))
  (func $odd (param i32) (result i32)
    (if (i32.eqz (local.get 0)) (then (return (i32.const 0))))
    (i32.store offset=8 (i32.const 0) (i32.popcnt (i32.clz (i32.ctz (local.get 0)))))
    (return_call_indirect (param i32) (result i32) (i32.sub (local.get 0) (i32.const 1)) (i32.const 0))))
(assert_return (invoke "first") (i32.const 1))
(assert_return (invoke "second") (i32.const 2))
(assert_return (invoke "minus" (i32.const 3) (i32.const 1)) (i32.const 2))
(assert_return (invoke "reversed" (i32.const 3) (i32.const 1)) (i32.const -2))
(assert_return (invoke "lane0" (v128.const i64x2 0x0100 0)) (i32.const 4))
(assert_return (invoke "lane1" (v128.const i64x2 0x0100 0)) (i32.const 1))
(assert_return (invoke "even" (i32.const 5000001)) (i32.const 0))
