;; An atomic update writes memory, so a later load must not be answered from the initial contents.
(module
  (memory 2)
  (global $seen (mut i32) (i32.const 0))
  (func $update
    (drop (i64.atomic.rmw.cmpxchg (i32.const 65536) (i64.const 0) (i64.const 1)))
    (global.set $seen (i32.load offset=65536 (i32.const 0))))
  (func (export "update") (call $update))
  (func (export "seen") (result i32) (global.get $seen)))
(assert_return (invoke "update"))
(assert_return (invoke "seen") (i32.const 1))
