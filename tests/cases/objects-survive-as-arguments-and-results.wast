;; Objects survive while only stack arguments or results hold them, in calls and in tail calls.
(module
  (type $box (struct (field $value (mut i32))))
  (type $wide (func
    (param i32 (ref $box) (ref $box) (ref $box) (ref $box) (ref $box) (ref $box) (ref $box)
      (ref $box) (ref $box) (ref $box) (ref $box) (ref $box) (ref $box) (ref $box))
    (result (ref $box) (ref $box) (ref $box) (ref $box) (ref $box) (ref $box) (ref $box)
      (ref $box) (ref $box) (ref $box) (ref $box) (ref $box) (ref $box) (ref $box))))
  ;; Calls through an exported table hide from the optimizer where a box comes from.
  (type $maker (func (param i32) (result (ref $box))))
  (table $makers (export "makers") funcref (elem $make))
  (func $make (type $maker) (struct.new $box (local.get 0)))
  (func $new (param $value i32) (result (ref $box)) (call_indirect $makers (type $maker) (local.get $value) (i32.const 0)))
  ;; Makes 5 MB of garbage, which is more than a nursery holds.
  (type $bytes (array (mut i8)))
  (global $litter (export "litter") (mut anyref) (ref.null any))
  (func $churn (local $count i32)
    (loop $next
      (global.set $litter (array.new $bytes (i32.const 0x58) (i32.const 5000)))
      (br_if $next (i32.lt_u (local.tee $count (i32.add (local.get $count) (i32.const 1))) (i32.const 1000)))))

  ;; Rotates the boxes so many times, and replaces each that goes round by one with 100 more.
  (table $wides (export "wides") funcref (elem $rotate))
  (func $rotate (type $wide)
    (call $churn)
    (if (i32.eqz (local.get 0))
      (then (return (local.get 1) (local.get 2) (local.get 3) (local.get 4) (local.get 5) (local.get 6) (local.get 7)
        (local.get 8) (local.get 9) (local.get 10) (local.get 11) (local.get 12) (local.get 13) (local.get 14))))
    (return_call_indirect $wides (type $wide) (i32.sub (local.get 0) (i32.const 1))
      (local.get 2) (local.get 3) (local.get 4) (local.get 5) (local.get 6) (local.get 7) (local.get 8)
      (local.get 9) (local.get 10) (local.get 11) (local.get 12) (local.get 13) (local.get 14)
      (call $new (i32.add (struct.get $box $value (local.get 1)) (i32.const 100)))
      (i32.const 0)))

  (func $mix (param $box (ref $box)) (param $hash i32) (result i32)
    (i32.add (i32.mul (local.get $hash) (i32.const 31)) (struct.get $box $value (local.get $box))))
  (func (export "rotate") (param $times i32) (result i32)
    (call $rotate (local.get $times)
      (call $new (i32.const 1)) (call $new (i32.const 2)) (call $new (i32.const 3)) (call $new (i32.const 4))
      (call $new (i32.const 5)) (call $new (i32.const 6)) (call $new (i32.const 7)) (call $new (i32.const 8))
      (call $new (i32.const 9)) (call $new (i32.const 10)) (call $new (i32.const 11)) (call $new (i32.const 12))
      (call $new (i32.const 13)) (call $new (i32.const 14)))
    (call $churn)
    (i32.const 0)
    (call $mix) (call $mix) (call $mix) (call $mix) (call $mix) (call $mix) (call $mix)
    (call $mix) (call $mix) (call $mix) (call $mix) (call $mix) (call $mix) (call $mix)))
(assert_return (invoke "rotate" (i32.const 0)) (i32.const -1240430535))
(assert_return (invoke "rotate" (i32.const 5)) (i32.const 1175669379))
