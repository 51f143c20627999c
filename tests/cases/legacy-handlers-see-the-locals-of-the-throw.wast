;; Which handler a call has, and what that finds in the locals, with `delegate` and across shared `try`s.
(module
  (tag $a)
  (tag $b)
  (table funcref (elem $fail_at))
  (export "opaque" (table 0))
  (global $tag (mut i32) (i32.const 0))
  (global $countdown (mut i32) (i32.const 0))
  (func $fail_at (param $x i32) (result i32)
    (global.set $countdown (i32.sub (global.get $countdown) (i32.const 1)))
    (if (i32.eqz (global.get $countdown)) (then (if (global.get $tag) (then (throw $b))) (throw $a)))
    (i32.add (local.get $x) (i32.const 1)))
  (func $step (param i32) (result i32) (call_indirect (param i32) (result i32) (local.get 0) (i32.const 0)))

  ;; `$seen` is a constant, a value that lives on, and a call's own result in turn.
  (func (export "locals") (param $at i32) (param $tag i32) (result i32) (local $seen i32) (local $kept i32)
    (global.set $countdown (local.get $at))
    (global.set $tag (local.get $tag))
    (try (result i32)
      (do
        (local.set $kept (call $step (i32.const 40)))
        (try (result i32)
          (do
            (local.set $seen (local.get $kept))
            (drop (call $step (i32.const 0)))
            (local.set $seen (i32.const 5))
            (local.set $seen (call $step (call $step (local.get $seen))))
            (i32.add (call $step (local.get $seen)) (local.get $kept)))
          (catch $a (i32.add (local.get $seen) (i32.const 100)))))
      (catch_all (i32.add (local.get $seen) (i32.const 200)))))

  (func $delegates (result i32)
    (try $outer (result i32)
      (do
        (try $middle (result i32)
          (do
            (i32.add
              (try (result i32) (do (call $step (i32.const 0))) (delegate $middle))
              (i32.add
                (try (result i32) (do (call $step (i32.const 0))) (delegate $outer))
                (try (result i32) (do (call $step (i32.const 0))) (delegate 2)))))
          (catch $a
            ;; A `try` does not cover its own clauses.
            (try (do (throw $b)) (delegate $middle))
            (i32.const 10))))
      (catch $a (i32.const 20))
      (catch $b (i32.const 30))))
  (func (export "delegates") (param $at i32) (result i32)
    (global.set $countdown (local.get $at))
    (global.set $tag (i32.const 0))
    (call $delegates))

  ;; The loop that `setjmp` makes: only the handler leads to the second case.
  (func (export "dispatch") (param $at i32) (result i32) (local $state i32) (local $sum i32)
    (global.set $countdown (local.get $at))
    (global.set $tag (i32.const 0))
    (loop $again
      (try
        (do
          (block $2 (block $1 (block $0 (br_table $0 $1 $2 (local.get $state)))
            (local.set $sum (call $step (local.get $sum)))
            (local.set $state (i32.const 2))
            (br $again))
            (local.set $sum (call $step (i32.add (local.get $sum) (i32.const 10)))))
          (local.set $sum (call $step (local.get $sum))))
        (catch $a (local.set $state (i32.const 1)) (br $again))))
    (local.get $sum)))
(assert_return (invoke "locals" (i32.const 1) (i32.const 0)) (i32.const 200))
(assert_return (invoke "locals" (i32.const 2) (i32.const 0)) (i32.const 141))
(assert_return (invoke "locals" (i32.const 2) (i32.const 1)) (i32.const 241))
(assert_return (invoke "locals" (i32.const 3) (i32.const 0)) (i32.const 105))
(assert_return (invoke "locals" (i32.const 4) (i32.const 1)) (i32.const 205))
(assert_return (invoke "locals" (i32.const 5) (i32.const 0)) (i32.const 107))
(assert_return (invoke "locals" (i32.const 6) (i32.const 0)) (i32.const 49))
(assert_return (invoke "delegates" (i32.const 1)) (i32.const 30))
(assert_return (invoke "delegates" (i32.const 2)) (i32.const 20))
(assert_return (invoke "delegates" (i32.const 4)) (i32.const 3))
(assert_return (invoke "dispatch" (i32.const 1)) (i32.const 12))
(assert_return (invoke "dispatch" (i32.const 2)) (i32.const 13))
(assert_return (invoke "dispatch" (i32.const 3)) (i32.const 2))
(assert_exception (invoke "delegates" (i32.const 3)))
