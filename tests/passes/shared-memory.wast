;; passes: propagate forward dead-stores simplify dead-code dead-loops hoist tidy
;; Another thread may use a shared memory at any time, so each access stays where it is.
(module
  (memory 1 2 shared) (data (i32.const 8) "\01")
  (func $wait (export "wait") (loop (br_if 0 (i32.eqz (i32.load (i32.const 8))))))
  (func $wait_for_growth (export "wait_for_growth") (loop (br_if 0 (i32.eqz (memory.size)))))
  (func $twice (export "twice") (param i32) (result i32)
    (i32.sub (i32.load (local.get 0)) (i32.load (local.get 0))))
  (func $pulse (export "pulse") (result i32)
    (i32.store (i32.const 0) (i32.const 1))
    (i32.store (i32.const 0) (i32.const 0))
    (i32.store (i32.const 0) (i32.const 0))
    (i32.load (i32.const 0)))
  (func $peek (result i32) (i32.load (i32.const 4)))
  (func $poll (export "poll") (local $i i32)
    (loop
      (drop (call $peek))
      (br_if 0 (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 100))))))
(assert_return (invoke "wait"))
(assert_return (invoke "wait_for_growth"))
(assert_return (invoke "twice" (i32.const 8)) (i32.const 0))
(assert_return (invoke "pulse") (i32.const 0))
(assert_return (invoke "poll"))
