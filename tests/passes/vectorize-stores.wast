;; passes: simplify dead-code tidy vectorize
;; flags: --command
;; The guard finds the arrays apart.
(module
  (memory (export "memory") 1) (data (i32.const 0) "\00\00\00\40\00\00\10\41\00\00\90\41\00\00\e8\41")
  (func $roots (param $to i32) (param $from i32)
    (f32.store offset=0 (local.get $to) (f32.sqrt (f32.add (f32.load offset=0 (local.get $from)) (f32.const 7))))
    (f32.store offset=4 (local.get $to) (f32.sqrt (f32.add (f32.load offset=4 (local.get $from)) (f32.const 7))))
    (f32.store offset=8 (local.get $to) (f32.sqrt (f32.add (f32.load offset=8 (local.get $from)) (f32.const 7))))
    (f32.store offset=12 (local.get $to) (f32.sqrt (f32.add (f32.load offset=12 (local.get $from)) (f32.const 7)))))
  (func $start (export "_start") (result i64)
    (call $roots (i32.const 64) (i32.const 0))
    (i64.load (i32.const 72))))
(assert_return (invoke "_start") (i64.const 4665729215040061440))
;; Each store is the next load, so the guard takes the original.
(module
  (memory (export "memory") 1) (data (i32.const 0) "\00\00\00\40\00\00\10\41\00\00\90\41\00\00\e8\41")
  (func $roots (param $to i32) (param $from i32)
    (f32.store offset=0 (local.get $to) (f32.sqrt (f32.add (f32.load offset=0 (local.get $from)) (f32.const 7))))
    (f32.store offset=4 (local.get $to) (f32.sqrt (f32.add (f32.load offset=4 (local.get $from)) (f32.const 7))))
    (f32.store offset=8 (local.get $to) (f32.sqrt (f32.add (f32.load offset=8 (local.get $from)) (f32.const 7))))
    (f32.store offset=12 (local.get $to) (f32.sqrt (f32.add (f32.load offset=12 (local.get $from)) (f32.const 7)))))
  (func $start (export "_start") (result i64)
    (call $roots (i32.const 4) (i32.const 0))
    (i64.load (i32.const 12))))
(assert_return (invoke "_start") (i64.const 4633156273256007027))
