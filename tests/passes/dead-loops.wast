;; passes: forward simplify dead-code tidy forward dead-code dead-loops tidy
(module
  (memory 1)
  (func $stores_the_same (export "stores_the_same") (result i32) (local $j i32)
    (i32.store (i32.const 1024) (i32.const 0))
    (loop $again
      (if (i32.load (i32.const 1024)) (then (drop (memory.grow (i32.const 1)))))
      (i32.store (i32.const 1024) (i32.const 0))
      (br_if $again (i32.lt_s (local.tee $j (i32.add (local.get $j) (i32.const 1))) (i32.const 10000))))
    (i32.const 0))
  (func $nested (export "nested") (param $n i32) (local $i i32) (local $j i32)
    (loop $outer
      (local.set $j (i32.const 64))
      (loop $inner (br_if $inner (local.tee $j (i32.sub (local.get $j) (i32.const 4)))))
      (br_if $outer (i32.gt_u (local.get $n) (local.tee $i (i32.add (local.get $i) (i32.const 1))))))))
(assert_return (invoke "stores_the_same") (i32.const 0))
(assert_return (invoke "nested" (i32.const 5)))
