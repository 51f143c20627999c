;; The example of docs/allocator.md.
(module
  (import "env" "rare" (func $rare))
  (func $scale (param $n i32) (param $x f64) (param $factor f64) (result f64)
    (loop $again
      (if (i32.eq (local.get $n) (i32.const 1000)) (then (call $rare)))
      (local.set $x (f64.mul (local.get $x) (local.get $factor)))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $x)))
