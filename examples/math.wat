;; A library with no `_start`. `--invoke` makes a command of any one of its exports.
;;
;;     wasmelt run --invoke gcd examples/math.wat 1071 462
;;     wasmelt run --invoke hypot examples/math.wat 3 4
;;     wasmelt run --invoke lcm examples/math.wat 0 0       # traps, and shows where
(module
  (func $gcd (export "gcd") (param $a i64) (param $b i64) (result i64)
    (if (result i64) (i64.eqz (local.get $b))
      (then (local.get $a))
      (else (call $gcd (local.get $b) (i64.rem_u (local.get $a) (local.get $b))))))

  (func $lcm (export "lcm") (param $a i64) (param $b i64) (result i64)
    (i64.mul (local.get $a) (i64.div_u (local.get $b) (call $gcd (local.get $a) (local.get $b)))))

  (func $hypot (export "hypot") (param $x f64) (param $y f64) (result f64)
    (f64.sqrt (f64.add (f64.mul (local.get $x) (local.get $x)) (f64.mul (local.get $y) (local.get $y))))))
