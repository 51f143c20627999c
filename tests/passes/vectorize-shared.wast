;; passes: simplify dead-code tidy vectorize
;; Over a shared memory, only the first loop is vectorized. Each other would move, repeat or add an access.
(module
  (memory 1 1 shared)
  (data (i32.const 0) "\01\00\00\00\02\00\00\00\03\00\00\00")
  (func $triple (export "triple") (result i32) (local $at i32)
    (loop $next
      (i32.store offset=1024 (local.get $at) (i32.mul (i32.load (local.get $at)) (i32.const 3)))
      (br_if $next (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 4))) (i32.const 1024))))
    (i32.load (i32.const 1028)))
  (func $invariant (export "invariant") (result i32) (local $at i32)
    (loop $next
      (i32.store offset=1024 (local.get $at) (i32.mul (i32.load (local.get $at)) (i32.load (i32.const 4))))
      (br_if $next (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 4))) (i32.const 1024))))
    (i32.load (i32.const 1028)))
  (func $previous (export "previous") (result i32) (local $at i32) (local $last i32)
    (local.set $last (i32.load (i32.const 0)))
    (loop $next
      (i32.store offset=1024 (local.get $at)
        (i32.add (local.get $last) (local.tee $last (i32.load offset=4 (local.get $at)))))
      (br_if $next (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 4))) (i32.const 512))))
    (i32.load (i32.const 1028)))
  (func $two_packs (export "two_packs") (result i32) (local $at i32) (local $middle i32)
    (loop $next
      (i32.store offset=1024 (local.get $at)
        (i32.sub (i32.load (local.get $at)) (local.tee $middle (i32.load offset=4 (local.get $at)))))
      (i32.store offset=1028 (local.get $at) (i32.sub (local.get $middle) (i32.load offset=8 (local.get $at))))
      (br_if $next (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 8))) (i32.const 512))))
    (i32.load (i32.const 1028)))
  (func $every_other (export "every_other") (result i32) (local $at i32)
    (loop $next
      (i32.store8 (local.get $at) (i32.add (i32.load8_u (local.get $at)) (i32.const 1)))
      (br_if $next (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 2))) (i32.const 512))))
    (i32.load (i32.const 0))))
(assert_return (invoke "triple") (i32.const 6))
(assert_return (invoke "invariant") (i32.const 4))
(assert_return (invoke "previous") (i32.const 5))
(assert_return (invoke "two_packs") (i32.const -1))
(assert_return (invoke "every_other") (i32.const 0x10002))
