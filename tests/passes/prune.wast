;; passes: prune
(module
  (type $int (func (result i32)))
  (table 2 funcref) (elem (i32.const 0) $called $wrong_type)
  (global $unread (mut i32) (i32.const 0))
  (global $read (mut i32) (i32.const 5))
  (func $unreached (call $unreached))
  (func $called (result i32) (global.set $unread (i32.const 1)) (global.get $read))
  (func $wrong_type (result i64) (call $unreached) (i64.const 1))
  (func $run (export "run") (param i32) (result i32) (call_indirect (type $int) (local.get 0))))
(assert_return (invoke "run" (i32.const 0)) (i32.const 5))
(assert_trap (invoke "run" (i32.const 1)) "indirect call type mismatch")
