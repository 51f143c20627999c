;; passes: specialize propagate simplify dead-code tidy prune
(module
  (type $shape (sub (struct)))
  (type $square (sub $shape (struct (field i32))))
  (type $dot (sub $shape (struct (field i64))))
  (func $count_squares (param $shape (ref $shape)) (param $n i32) (result i32) (local $count i32)
    (loop $again
      (if (ref.test (ref $square) (local.get $shape))
        (then (local.set $count (i32.add (local.get $count) (local.get $n)))))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $count))
  (func $both (export "both") (param i32) (result i32 i32)
    (call $count_squares (struct.new_default $square) (local.get 0))
    (call $count_squares (struct.new_default $dot) (local.get 0))))
(assert_return (invoke "both" (i32.const 3)) (i32.const 6) (i32.const 0))
