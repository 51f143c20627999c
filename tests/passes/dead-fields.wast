;; passes: dead-fields dead-code prune
;; flags: -Oz
(module
  (type $method (func (result i32)))
  (type $methods (struct (field $unused (ref $method)) (field $used (ref $method))))
  (type $base (sub (struct (field $stamp (mut i64)) (field $methods (ref $methods)))))
  ;; Without their unread fields the two are alike, and must still be told apart.
  (type $left (sub $base (struct (field (mut i64)) (field (ref $methods)) (field f32) (field $n (mut i32)))))
  (type $right (sub $base (struct (field (mut i64)) (field (ref $methods)) (field f64) (field $n (mut i32)))))
  (global $methods (ref $methods) (struct.new $methods (ref.func $never_called) (ref.func $called)))
  (global $object (mut (ref null $base)) (ref.null none))
  (func $never_called (type $method) (i32.const 1))
  (func $called (type $method) (i32.const 20))
  (func $make (export "make") (param i32)
    (global.set $object
      (select (result (ref $base))
        (struct.new $left (i64.const 1) (global.get $methods) (f32.const 2) (i32.const 3))
        (struct.new $right (i64.const 1) (global.get $methods) (f64.const 2) (i32.const 4))
        (local.get 0))))
  (func $stamp (export "stamp") (struct.set $base $stamp (global.get $object) (i64.const 9)))
  (func $read (export "read") (result i32)
    (i32.add
      (call_ref $method (struct.get $methods $used (struct.get $base $methods (global.get $object))))
      (if (result i32) (ref.test (ref $left) (global.get $object))
        (then (struct.get $left $n (ref.cast (ref $left) (global.get $object))))
        (else (i32.mul (i32.const 100) (struct.get $right $n (ref.cast (ref $right) (global.get $object)))))))))
(assert_trap (invoke "stamp") "null structure reference")
(invoke "make" (i32.const 1))
(invoke "stamp")
(assert_return (invoke "read") (i32.const 23))
(invoke "make" (i32.const 0))
(assert_return (invoke "read") (i32.const 420))
