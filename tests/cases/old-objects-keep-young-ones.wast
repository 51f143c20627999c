;; Each kind of store keeps a new object alive, in a holder that is constant, old, or old and large.
(module
  (type $box (struct (field $value (mut i32))))
  (type $boxes (array (mut (ref null $box))))
  (type $holder (struct (field $box (mut (ref null $box))) (field $extern (mut externref)) (field $boxes (ref $boxes))))
  (global $holder (export "holder") (mut (ref $holder))
    (struct.new $holder (ref.null none) (ref.null extern) (array.new_default $boxes (i32.const 8))))
  (table $table 2 (ref null $box))
  (elem $segment (ref null $box) (item (struct.new $box (i32.const 70))))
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

  (func $boxes (result (ref $boxes)) (struct.get $holder $boxes (global.get $holder)))
  (func $from_end (param $back i32) (result i32) (i32.sub (array.len (call $boxes)) (local.get $back)))
  (func $element (param $back i32) (result i32)
    (call $churn)
    (struct.get $box $value (array.get $boxes (call $boxes) (call $from_end (local.get $back)))))

  ;; With a length of 0, the holder stays the constant one. Each store is followed by a collection before the next,
  ;; which might make up for it.
  (func (export "stores") (param $len i32) (result i32 i32 i32 i32 i32 i32 i32 i32 i32)
    (if (local.get $len)
      (then
        (global.set $holder
          (struct.new $holder (ref.null none) (ref.null extern) (array.new_default $boxes (local.get $len))))))
    (call $churn)

    (struct.set $holder $box (global.get $holder) (call $new (i32.const 10)))
    (call $churn)
    (struct.get $box $value (struct.get $holder $box (global.get $holder)))

    (struct.set $holder $extern (global.get $holder) (extern.convert_any (call $new (i32.const 20))))
    (call $churn)
    (any.convert_extern (struct.get $holder $extern (global.get $holder)))
    (struct.get $box $value (ref.cast (ref $box)))

    (array.set $boxes (call $boxes) (call $from_end (i32.const 1)) (call $new (i32.const 30)))
    (call $element (i32.const 1))

    (array.fill $boxes (call $boxes) (i32.const 0) (call $new (i32.const 40)) (array.len (call $boxes)))
    (call $element (i32.const 1))

    (array.copy $boxes $boxes (call $boxes) (call $from_end (i32.const 2))
      (array.new_fixed $boxes 2 (call $new (i32.const 0)) (call $new (i32.const 50))) (i32.const 0) (i32.const 2))
    (call $element (i32.const 1))

    ;; The young object moves to the other end of the same array.
    (array.set $boxes (call $boxes) (i32.const 0) (call $new (i32.const 60)))
    (array.copy $boxes $boxes (call $boxes) (call $from_end (i32.const 3)) (call $boxes) (i32.const 0) (i32.const 1))
    (call $element (i32.const 3))

    (array.init_elem $boxes $segment (call $boxes) (call $from_end (i32.const 4)) (i32.const 0) (i32.const 1))
    (call $element (i32.const 4))

    (table.set $table (i32.const 1) (call $new (i32.const 80)))
    (call $churn)
    (struct.get $box $value (table.get $table (i32.const 1)))

    (table.grow $table (call $new (i32.const 90)) (i32.const 1000))
    (call $churn)
    (struct.get $box $value (table.get $table (i32.add (i32.const 999))))))
(assert_return (invoke "stores" (i32.const 0))
  (i32.const 10) (i32.const 20) (i32.const 30) (i32.const 40) (i32.const 50)
  (i32.const 60) (i32.const 70) (i32.const 80) (i32.const 90))
(assert_return (invoke "stores" (i32.const 8))
  (i32.const 10) (i32.const 20) (i32.const 30) (i32.const 40) (i32.const 50)
  (i32.const 60) (i32.const 70) (i32.const 80) (i32.const 90))
(assert_return (invoke "stores" (i32.const 100000))
  (i32.const 10) (i32.const 20) (i32.const 30) (i32.const 40) (i32.const 50)
  (i32.const 60) (i32.const 70) (i32.const 80) (i32.const 90))
