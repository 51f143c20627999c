;; passes: merge-types
;; flags: -Oz
(module
  (rec
    (type $base (sub (struct (field i32))))
    ;; Adds nothing to its supertype.
    (type $same (sub $base (struct (field i32))))
    ;; Each is like the other.
    (type $twin (sub $base (struct (field i32) (field (ref null $same)))))
    (type $other_twin (sub $base (struct (field i32) (field (ref null $base)))))
    ;; These stay, although they are alike too.
    (type $tested (sub $same (struct (field i32))))
    (type $tested_twin (sub $base (struct (field i32) (field (ref null $base)))))
    (type $called (func (result i32)))
    (type $not_called (func (result i32))))
  (table funcref (elem $called $not_called))
  (func $called (type $called) (i32.const 1))
  (func $not_called (type $not_called) (i32.const 2))
  (func $call (export "call") (param i32) (result i32) (call_indirect (type $called) (local.get 0)))
  (func $test (param anyref) (result i32)
    (i32.add (ref.test (ref $tested) (local.get 0)) (ref.test (ref $tested_twin) (local.get 0))))
  (func $untested (export "untested") (result i32 i32 i32)
    (call $test (struct.new_default $same))
    (call $test (struct.new_default $twin))
    (call $test (struct.new_default $other_twin)))
  (func $tested (export "tested") (result i32 i32)
    (call $test (struct.new_default $tested))
    (call $test (struct.new_default $tested_twin))))
(assert_return (invoke "untested") (i32.const 0) (i32.const 0) (i32.const 0))
(assert_return (invoke "tested") (i32.const 1) (i32.const 1))
(assert_return (invoke "call" (i32.const 0)) (i32.const 1))
(assert_trap (invoke "call" (i32.const 1)) "indirect call type mismatch")
