;; Each module lets an object out in another way. The last defines the same groups, and must know them again, with
;; the fields that their makers never read.
(module $as_any
  (rec (type $unused (array i8)) (type $point (struct (field i64) (field i32))))
  (func (export "make") (result anyref) (struct.new $point (i64.const 0) (i32.const 1))))
(register "as_any")
(module $as_extern
  (rec (type $unused (array i8)) (type $point (struct (field i64) (field i32))))
  (global (export "made") externref (extern.convert_any (struct.new $point (i64.const 0) (i32.const 2)))))
(register "as_extern")
(module $as_subtype
  (type $base (sub (struct)))
  (rec (type $unused (array i8)) (type $derived (sub $base (struct (field i32)))))
  (func (export "make") (result (ref $base)) (struct.new $derived (i32.const 3))))
(register "as_subtype")
(module $as_result
  (rec (type $unused (array i8)) (type $point (struct (field i64) (field i32))))
  (type $make (func (result (ref $point))))
  (func $make (type $make) (struct.new $point (i64.const 0) (i32.const 4)))
  (global (export "maker") funcref (ref.func $make)))
(register "as_result")
(module $as_payload
  (rec (type $unused (array i8)) (type $point (struct (field i64) (field i32))))
  (tag $thrown (export "thrown") (param eqref))
  (func (export "throw") (throw $thrown (struct.new $point (i64.const 0) (i32.const 5)))))
(register "as_payload")

(module
  (rec (type $unused (array i8)) (type $point (struct (field i64) (field i32))))
  (type $base (sub (struct)))
  (rec (type $also_unused (array i8)) (type $derived (sub $base (struct (field i32)))))
  (type $make (func (result (ref $point))))
  (import "as_any" "make" (func $any (result anyref)))
  (import "as_extern" "made" (global $extern externref))
  (import "as_subtype" "make" (func $base (result (ref $base))))
  (import "as_result" "maker" (global $maker funcref))
  (import "as_payload" "thrown" (tag $thrown (param eqref)))
  (import "as_payload" "throw" (func $throw))
  (global $converted anyref (any.convert_extern (global.get $extern)))
  (func $read (param anyref) (result i32) (struct.get $point 1 (ref.cast (ref $point) (local.get 0))))
  (func (export "read") (result i32 i32 i32 i32 i32)
    (call $read (call $any))
    (call $read (global.get $converted))
    (struct.get $derived 0 (ref.cast (ref $derived) (call $base)))
    (call $read (call_ref $make (ref.cast (ref $make) (global.get $maker))))
    (call $read (block (result eqref) (try_table (catch $thrown 0) (call $throw)) (unreachable)))))
(assert_return (invoke "read") (i32.const 1) (i32.const 2) (i32.const 3) (i32.const 4) (i32.const 5))

;; Without its neighbour, the private type would be the same as the one in the exported function's signature.
(module
  (type $public (struct))
  (rec (type $neighbour (array i8)) (type $private (struct)))
  (global $kept (mut anyref) (ref.null any))
  (func (export "keep") (param (ref null $public))
    (global.set $kept (select (result anyref) (struct.new $private) (local.get 0) (ref.is_null (local.get 0)))))
  (func (export "is_public") (result i32) (ref.test (ref $public) (global.get $kept))))
(invoke "keep" (ref.null none))
(assert_return (invoke "is_public") (i32.const 0))
