;; An instance lives for as long as another holds one of its functions, however the reference got out.
;; Each unnamed module gets hold of `$put`, gives it a function of its own, and is then replaced.
(module $keeper
  (type $put (func (param funcref)))
  (table 1 funcref) (elem declare func $put)
  (func $put (type $put) (table.set (i32.const 0) (local.get 0)))
  (global (export "global") (ref $put) (ref.func $put))
  (func (export "result") (result (ref $put)) (ref.func $put))
  (tag $tag (export "tag") (param (ref $put)))
  (func (export "throw") (throw $tag (ref.func $put)))
  (func (export "call") (result i32) (call_indirect (result i32) (i32.const 0))))
(register "keeper")

;; Through an immutable global.
(module
  (type $put (func (param funcref)))
  (import "keeper" "global" (global $put (ref $put)))
  (func $mine (result i32) (i32.const 1)) (elem declare func $mine)
  (func $start (call_ref $put (ref.func $mine) (global.get $put)))
  (start $start))
(module (func (export "other") (result i32) (i32.const 13)))
(assert_return (invoke $keeper "call") (i32.const 1))

;; Through the result of a function.
(module
  (type $put (func (param funcref)))
  (import "keeper" "result" (func $get (result (ref $put))))
  (func $mine (result i32) (i32.const 2)) (elem declare func $mine)
  (func $start (call_ref $put (ref.func $mine) (call $get)))
  (start $start))
(module (func (export "other") (result i32) (i32.const 13)))
(assert_return (invoke $keeper "call") (i32.const 2))

;; Through the payload of an exception.
(module
  (type $put (func (param funcref)))
  (import "keeper" "tag" (tag $tag (param (ref $put))))
  (import "keeper" "throw" (func $throw))
  (func $mine (result i32) (i32.const 3)) (elem declare func $mine)
  (func $start
    (call_ref $put
      (ref.func $mine)
      (block $caught (result (ref $put)) (try_table (catch $tag $caught) (call $throw)) (unreachable))))
  (start $start))
(module (func (export "other") (result i32) (i32.const 13)))
(assert_return (invoke $keeper "call") (i32.const 3))

;; From an instantiation that goes on to fail.
(assert_trap
  (module
    (type $put (func (param funcref)))
    (import "keeper" "global" (global $put (ref $put)))
    (func $mine (result i32) (i32.const 4)) (elem declare func $mine)
    (func $start (call_ref $put (ref.func $mine) (global.get $put)) (unreachable))
    (start $start))
  "unreachable")
(module (func (export "other") (result i32) (i32.const 13)))
(assert_return (invoke $keeper "call") (i32.const 4))
