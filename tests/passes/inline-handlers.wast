;; passes: inline prune simplify dead-code tidy
(module
  (tag $inner (param i32))
  (tag $outer)
  (func $never_throws (param i32) (result i32) (i32.add (local.get 0) (i32.const 1)))
  (func $loses_its_handler (export "loses_its_handler") (param i32) (result i32)
    (block (try_table (catch_all 0) (return (call $never_throws (local.get 0)))))
    (i32.const -1))

  ;; The throw keeps its own clause, and gains the caller's other one after it.
  (func $catches (param i32) (result i32)
    (block (result i32)
      (try_table (catch $inner 0) (if (local.get 0) (then (throw $outer))))
      (i32.const 5)))
  (func $gains_clauses (export "gains_clauses") (param i32) (result i32)
    (block $outer
      (return
        (block $inner (result i32)
          (try_table (catch $inner $inner) (catch $outer $outer) (return (call $catches (local.get 0))))
          (unreachable))))
    (i32.const 9)))
(assert_return (invoke "loses_its_handler" (i32.const 1)) (i32.const 2))
(assert_return (invoke "gains_clauses" (i32.const 0)) (i32.const 5))
(assert_return (invoke "gains_clauses" (i32.const 1)) (i32.const 9))
