;; One of everything that a profile counts. `mix-v1.profile` is of this very code, so it must stay as it is.
(module
  (type $step (func (param i32) (result i32)))
  (memory 1)
  (table 3 funcref)
  (elem (i32.const 0) $common $rare $never)

  (func $common (type $step) (i32.add (local.get 0) (i32.const 1)))
  (func $rare (type $step) (i32.mul (local.get 0) (i32.const 3)))
  (func $never (type $step) (if (result i32) (local.get 0) (then (i32.const 4)) (else (i32.const 5))))

  (func $classify (param $n i32) (result i32)
    (block $odd
      (block $two
        (block $zero (br_table $zero $odd $two $odd (i32.and (local.get $n) (i32.const 3))))
        (return (i32.const 10)))
      (return (i32.const 20)))
    (i32.const 30))

  (func $shift (param $n i32) (param $len i32) (param $modulus i32) (result i32)
    (i32.store (i32.const 0) (i32.div_u (local.get $n) (i32.const 2)))
    (memory.copy (i32.const 64) (i32.const 0) (local.get $len))
    (i32.rem_u (i32.load (i32.const 64)) (local.get $modulus)))

  (func $nulls (result i32) (local $n i32) (local $nulls i32) (local $any anyref)
    (loop $again
      (local.set $any
        (select (result anyref) (ref.null any) (ref.i31 (local.get $n)) (i32.and (local.get $n) (i32.const 1))))
      (block $present (result anyref)
        (br_on_non_null $present (local.get $any))
        (local.set $nulls (i32.add (local.get $nulls) (i32.const 1)))
        (ref.null any))
      (block $small (param anyref) (result anyref) (br_on_cast $small anyref i31ref) unreachable)
      drop
      (br_if $again (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 6))))
    (local.get $nulls))

  (func $train (export "train") (result i32) (local $n i32) (local $sum i32)
    (local.set $sum (call $nulls))
    (loop $again
      (local.set $sum
        (call_indirect (type $step) (local.get $sum)
          (if (result i32) (i32.eqz (i32.rem_u (local.get $n) (i32.const 10))) (then (i32.const 1)) (else (i32.const 0)))))
      (local.set $sum (i32.add (local.get $sum) (call $classify (local.get $n))))
      (local.set $sum (i32.add (local.get $sum) (call $shift (local.get $n) (i32.const 16) (i32.const 7))))
      (br_if $again (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 1000))))
    (local.get $sum)))
