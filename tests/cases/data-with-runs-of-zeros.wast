;; Zeros in a segment may be left out only where the memory is zero already, and a trap must stay.
(module $exporter
  (memory (export "memory") 1)
  (data (i32.const 0) "\00\00a\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00b\00")
  (func (export "at") (param i32) (result i32) (i32.load8_u (local.get 0))))
(assert_return (invoke "at" (i32.const 2)) (i32.const 97))
(assert_return (invoke "at" (i32.const 29)) (i32.const 98))
(register "exporter")

;; Over an imported memory.
(module (import "exporter" "memory" (memory 1)) (data (i32.const 0) "\00\00\00\00"))
(assert_return (invoke $exporter "at" (i32.const 2)) (i32.const 0))

;; Over an earlier segment.
(module
  (memory 1) (data (i32.const 4) "abc") (data (i32.const 0) "\00\00\00\00\00\00")
  (func (export "at") (param i32) (result i32) (i32.load8_u (local.get 0))))
(assert_return (invoke "at" (i32.const 5)) (i32.const 0))
(assert_return (invoke "at" (i32.const 6)) (i32.const 99))

;; Out of bounds.
(assert_trap (module (memory 1) (data (i32.const 65535) "\00\00")) "out of bounds memory access")

;; Named by code, which counts on its index.
(module
  (memory 1) (data (i32.const 0) "\00") (data (i32.const 8) "a")
  (func (export "copy") (param i32) (memory.init 1 (i32.const 0) (i32.const 0) (local.get 0))))
(assert_return (invoke "copy" (i32.const 0)))
(assert_trap (invoke "copy" (i32.const 1)) "out of bounds memory access")
