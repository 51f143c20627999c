;; passes: simplify dead-code tidy hoist
(module
  (type $box (struct (field i32)))
  (type $list (array i32))
  (func $two_objects (export "two_objects") (result i32)
    (ref.eq (struct.new $box (i32.const 1)) (struct.new $box (i32.const 1))))
  (func $checked_on_one_side (export "checked_on_one_side") (param (ref null $box)) (param i32) (result i32)
    (if (local.get 1) (then (drop (struct.get $box 0 (local.get 0)))))
    (struct.get $box 0 (local.get 0)))
  (func $past_the_end (export "past_the_end") (result i32)
    (array.get $list (array.new_fixed $list 1 (i32.const 0)) (i32.const 1)))
  ;; The read needs no check, but only below the branch.
  (func $guarded (export "guarded") (param $box anyref) (param $n i32) (result i32) (local $sum i32)
    (loop $again
      (block $other (result anyref)
        (local.set $sum
          (i32.add (struct.get $box 0 (br_on_cast_fail $other anyref (ref $box) (local.get $box))) (local.get $sum)))
        (ref.null any))
      drop
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum))
  (func $new_each_trip (export "new_each_trip") (param $n i32) (result i32) (local $last eqref) (local $same i32)
    (loop $again
      (local.set $same
        (i32.add (local.get $same) (ref.eq (local.get $last) (local.tee $last (struct.new $box (i32.const 0))))))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $same)))
(assert_return (invoke "two_objects") (i32.const 0))
(assert_trap (invoke "checked_on_one_side" (ref.null none) (i32.const 0)) "null structure reference")
(assert_trap (invoke "past_the_end") "out of bounds array access")
(assert_return (invoke "guarded" (ref.null any) (i32.const 3)) (i32.const 0))
(assert_return (invoke "new_each_trip" (i32.const 3)) (i32.const 0))
