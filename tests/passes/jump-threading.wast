;; passes: simplify tidy jump-threading dead-code tidy
(module
  (func $dispatch_loop (export "dispatch_loop") (param $n i32) (result i32) (local $pc i32) (local $sum i32)
    (loop $dispatch
      (block $2 (block $1 (block $0 (br_table $0 $1 $2 (local.get $pc)))
          (local.set $pc (i32.const 2))
          (br_if $dispatch (i32.eqz (local.get $n))))
        (local.set $sum (i32.add (local.get $sum) (local.get $n)))
        (local.set $n (i32.sub (local.get $n) (i32.const 1)))
        (local.set $pc (i32.const 0))
        (br $dispatch)))
    (local.get $sum))
  (func $flag (export "flag") (param $x i32) (result i32)
    (if (i32.lt_s (if (result i32) (local.get $x) (then (i32.clz (local.get $x))) (else (i32.const -1))) (i32.const 4))
      (then (return (i32.const 1))))
    (i32.const 2)))
(assert_return (invoke "dispatch_loop" (i32.const 4)) (i32.const 10))
(assert_return (invoke "flag" (i32.const 0)) (i32.const 1))
(assert_return (invoke "flag" (i32.const 1)) (i32.const 2))
