;; Fields that stand in for JavaScript in a Dart program. A string is an array of UTF-16 code units.
(import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
(type $string (array (mut i16)))
(memory (export "memory") 1)

(func $string (param $any externref) (result (ref $string))
  (ref.cast (ref $string) (any.convert_extern (local.get $any))))

(func $concat (param $a (ref $string)) (param $b (ref $string)) (result (ref $string))
  (local $both (ref $string))
  (local.set $both (array.new_default $string (i32.add (array.len (local.get $a)) (array.len (local.get $b)))))
  (array.copy $string $string
    (local.get $both) (i32.const 0) (local.get $a) (i32.const 0) (array.len (local.get $a)))
  (array.copy $string $string
    (local.get $both) (array.len (local.get $a)) (local.get $b) (i32.const 0) (array.len (local.get $b)))
  (local.get $both))

;; The decimal digits of a number that is not negative.
(func $digits (param $number i64) (result (ref $string))
  (local $last (ref $string))
  (local.set $last
    (array.new_fixed $string 1
      (i32.add (i32.const 48) (i32.wrap_i64 (i64.rem_u (local.get $number) (i64.const 10))))))
  (if (i64.lt_u (local.get $number) (i64.const 10)) (then (return (local.get $last))))
  (call $concat (call $digits (i64.div_u (local.get $number) (i64.const 10))) (local.get $last)))

;; Prints a line of ASCII, by way of a buffer at address 16.
(func $print (param $line (ref $string))
  (local $at i32)
  (loop $next
    (if (i32.lt_u (local.get $at) (array.len (local.get $line)))
      (then
        (i32.store8 offset=16 (local.get $at) (array.get_u $string (local.get $line) (local.get $at)))
        (local.set $at (i32.add (local.get $at) (i32.const 1)))
        (br $next))))
  (i32.store8 offset=16 (local.get $at) (i32.const 10))
  (i32.store (i32.const 0) (i32.const 16))
  (i32.store (i32.const 4) (i32.add (local.get $at) (i32.const 1)))
  (drop (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))))
