;; passes: inline
(module
  (tag $failed)
  ;; In machine code, both throws would become calls across which no register lasts.
  (func $throws_twice (param i32)
    (if (local.get 0) (then (throw $failed)))
    (throw $failed))
  (func $catches (export "catches") (param i32) (result i32)
    (block (try_table (catch $failed 0) (call $throws_twice (local.get 0))) (return (i32.const 0)))
    (i32.const 1))

  ;; Neither a tail call nor a function that makes one is inlined.
  (func $one (result i32) (i32.const 1))
  (func $tail_calls (result i32) (return_call $one))
  (func $calls (export "calls") (result i32) (i32.add (call $tail_calls) (i32.const 1))))
(assert_return (invoke "catches" (i32.const 0)) (i32.const 1))
(assert_return (invoke "calls") (i32.const 2))
