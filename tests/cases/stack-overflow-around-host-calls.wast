;; The stack may run out at any call, be it to the host, to the runtime or to another instance. Each must
;; trap, and leave the instance usable.
(module $other
  (func (export "next") (param i32) (result i32) (i32.add (local.get 0) (i32.const 1))))
(register "other")

(module
  (import "spectest" "print" (func $print))
  (import "other" "next" (func $next (param i32) (result i32)))
  (memory 1)
  (table 1 funcref)
  (func $host (export "host") (call $print) (call $host) (call $print))
  (func $instance (export "instance") (param i32) (result i32)
    (call $next (call $instance (call $next (local.get 0)))))
  (func $table (export "table") (result i32)
    (i32.add (table.grow (ref.null func) (i32.const 0)) (call $table)))
  (func $fill (export "fill") (param i32)
    (memory.fill (i32.const 0) (i32.const 5) (local.get 0))
    (call $fill (local.get 0)))
  (func (export "load") (result i32) (i32.load8_u (i32.const 99))))

(assert_exhaustion (invoke "host") "call stack exhausted")
(assert_exhaustion (invoke "instance" (i32.const 0)) "call stack exhausted")
(assert_exhaustion (invoke "table") "call stack exhausted")
(assert_exhaustion (invoke "fill" (i32.const 100)) "call stack exhausted")
(assert_return (invoke "load") (i32.const 5))
