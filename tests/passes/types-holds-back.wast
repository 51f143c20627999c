;; passes: propagate devirtualize simplify dead-code tidy
(module
  (type $base (sub (struct (field (mut i32)))))
  (type $derived (sub $base (struct (field (mut i32)) (field i32))))
  (type $bytes (array (mut i8)))
  (global $one (ref $derived) (struct.new $derived (i32.const 1) (i32.const 2)))
  (global $zeros (ref $bytes) (array.new_default $bytes (i32.const 2)))
  (data $text "ab")
  (func $through_supertype (export "through_supertype") (struct.set $base 0 (global.get $one) (i32.const 3)))
  (func $read (export "read") (result i32) (struct.get $derived 0 (global.get $one)))
  (func $from_data (export "from_data")
    (array.init_data $bytes $text (global.get $zeros) (i32.const 0) (i32.const 0) (i32.const 2)))
  (func $copied (export "copied") (result i32) (local $copy (ref $bytes))
    (local.set $copy (array.new_default $bytes (i32.const 1)))
    (array.copy $bytes $bytes (local.get $copy) (i32.const 0) (global.get $zeros) (i32.const 1) (i32.const 1))
    (array.get_u $bytes (local.get $copy) (i32.const 0))))
(assert_return (invoke "read") (i32.const 1))
(invoke "through_supertype")
(assert_return (invoke "read") (i32.const 3))
(invoke "from_data")
(assert_return (invoke "copied") (i32.const 98))

;; A reference crosses the boundary, so another module can make objects of these types.
(module $shared
  (type $box (sub (struct (field i32))))
  (global $seven (ref $box) (struct.new $box (i32.const 7)))
  (func $open (export "open") (param anyref) (result i32) (struct.get $box 0 (ref.cast (ref $box) (local.get 0)))))
(register "shared" $shared)
(module
  (type $box (sub (struct (field i32))))
  (import "shared" "open" (func $open (param anyref) (result i32)))
  (func $other (export "other") (result i32) (call $open (struct.new $box (i32.const 8)))))
(assert_return (invoke "other") (i32.const 8))
