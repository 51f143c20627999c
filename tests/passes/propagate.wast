;; passes: propagate dead-code tidy
(module
  (global $never_changed (mut i32) (i32.const 3))
  (func $count (param $n i32) (param $k i32) (result i32 v128)
    ;; The only call that would disagree is dead.
    (if (i32.ne (local.get $k) (i32.const 3))
      (then (global.set $never_changed (i32.const 4)) (return (call $count (i32.const 0) (i32.const 9)))))
    (if (local.get $n) (then (return (call $count (i32.sub (local.get $n) (i32.const 1)) (local.get $k)))))
    (local.get $k) (i32x4.splat (local.get $k)))
  (func $run (export "run") (param $n i32) (result i32)
    (i32.add (i32x4.extract_lane 2 (call $count (local.get $n) (global.get $never_changed)))))
  (func $fail (unreachable))
  (func $after_failure (export "after_failure") (result i32) (call $fail) (call $run (i32.const 1))))
(assert_return (invoke "run" (i32.const 4)) (i32.const 6))
(assert_trap (invoke "after_failure") "unreachable")
