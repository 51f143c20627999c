;; passes: inline
(module
  (global $sum (export "sum") (mut i32) (i32.const 0))
  (func $forever (export "forever") (call $forever))
  (func $add (export "add") (param i32) (global.set $sum (i32.add (global.get $sum) (local.get 0))))
  (func $cold (export "cold") (param i32)
    (if (local.get 0) (then (call $add (local.get 0)) (call $forever) (unreachable)))))
(assert_exhaustion (invoke "forever") "call stack exhausted")
