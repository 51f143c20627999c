;; passes: simplify tidy jump-threading dead-code tidy resumable tidy
;; No entry is the usual one.
(module
  (func $resumable (param $pc i32) (param $n i32) (result i32) (local $sum i32)
    (loop $dispatch
      (block $2 (block $1 (block $0 (br_table $0 $1 $2 (local.get $pc)))
          (local.set $pc (i32.const 2))
          (br_if $dispatch (i32.eqz (local.get $n))))
        (local.set $sum (i32.add (local.get $sum) (local.get $n)))
        (local.set $n (i32.sub (local.get $n) (i32.const 1)))
        (local.set $pc (i32.const 0))
        (br $dispatch)))
    (i32.mul (local.get $sum) (i32.const 2)))
  (func $run (export "run") (param i32) (result i32) (call $resumable (local.get 0) (i32.const 4))))
(assert_return (invoke "run" (i32.const 1)) (i32.const 20))
(assert_return (invoke "run" (i32.const 2)) (i32.const 0))
