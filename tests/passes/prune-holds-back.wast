;; passes: prune
(module $library
  (table (export "table") 1 funcref) (elem (i32.const 0) $in_exported_table)
  (global $seen (export "seen") (mut i32) (i32.const 0))
  (elem declare func $returned)
  (func $in_exported_table (global.set $seen (i32.const 1)))
  (func $returned (global.set $seen (i32.const 2)))
  (func $get (export "get") (result funcref) (ref.func $returned)))
(register "library")
(module
  (import "library" "table" (table 1 funcref))
  (import "library" "get" (func $get (result funcref)))
  (func $call (export "call") (call_indirect (i32.const 0)))
  (func $swap (export "swap") (table.set (i32.const 0) (call $get))))
(invoke "call")
(assert_return (get $library "seen") (i32.const 1))
(invoke "swap")
(invoke "call")
(assert_return (get $library "seen") (i32.const 2))
