;; Loops that compare or search a byte at a time may be widened, but must stop, and trap, just where they did.
(module
  (memory 1)
  (func (export "set") (param i32 i32) (i32.store8 (local.get 0) (local.get 1)))
  (func (export "fill") (param i32 i32 i32) (memory.fill (local.get 0) (local.get 1) (local.get 2)))

  ;; Returns how many bytes were left.
  (func $compare (export "compare") (param $a i32) (param $b i32) (param $n i32) (result i32)
    (block $differ
      (loop $next
        (br_if $differ (i32.ne (i32.load8_u (local.get $a)) (i32.load8_u (local.get $b))))
        (local.set $a (i32.add (local.get $a) (i32.const 1)))
        (local.set $b (i32.add (local.get $b) (i32.const 1)))
        (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
    (local.get $n))

  (func $match (export "match") (param $a i32) (param $b i32) (param $i i32) (param $end i32) (result i32)
    (block $done
      (loop $next
        (br_if $done (i32.ge_s (local.get $i) (local.get $end)))
        (br_if $done (i32.ne (i32.load8_u offset=1 (i32.add (local.get $a) (local.get $i)))
                             (i32.load8_u offset=1 (i32.add (local.get $b) (local.get $i)))))
        (local.set $i (i32.add (local.get $i) (i32.const 1)))
        (br $next)))
    (local.get $i))

  (func (export "find") (param $at i64) (result i64) (local $triple i64)
    (block $found
      (loop $next
        (br_if $found (i32.eq (i32.load8_u (i32.wrap_i64 (local.get $at))) (i32.const 200)))
        (local.set $at (i64.add (local.get $at) (i64.const 1)))
        (local.set $triple (i64.add (local.get $triple) (i64.const 3)))
        (br $next)))
    (local.get $triple))

  ;; Counts the wrong answers over every length and every place of a difference up to 50.
  (func (export "sweep") (result i32) (local $n i32) (local $at i32) (local $wrong i32) (local $same i32)
    (loop $places
      (i32.store8 offset=1000 (local.get $at) (i32.const 1))
      (local.set $n (i32.const 1))
      (loop $lengths
        (local.set $same (select (local.get $at) (local.get $n) (i32.lt_u (local.get $at) (local.get $n))))
        (local.set $wrong (i32.add (local.get $wrong) (i32.add
          (i32.ne (call $compare (i32.const 1000) (i32.const 2003) (local.get $n)) (i32.sub (local.get $n) (local.get $same)))
          (i32.ne (call $match (i32.const 999) (i32.const 2003) (i32.const 0) (local.get $n)) (local.get $same)))))
        (br_if $lengths (i32.ne (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 50))))
      (i32.store8 offset=1000 (local.get $at) (i32.const 0))
      (br_if $places (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 1))) (i32.const 50))))
    (local.get $wrong)))

(assert_return (invoke "sweep") (i32.const 0))
(assert_return (invoke "match" (i32.const 100) (i32.const 200) (i32.const 5) (i32.const -3)) (i32.const 5))
(assert_return (invoke "match" (i32.const 100) (i32.const 200) (i32.const -40) (i32.const 3)) (i32.const 3))

(assert_return (invoke "compare" (i32.const 65500) (i32.const 0) (i32.const 36)) (i32.const 0))
(assert_trap (invoke "compare" (i32.const 65500) (i32.const 0) (i32.const 37)) "out of bounds memory access")
(assert_trap (invoke "compare" (i32.const 0) (i32.const 65500) (i32.const 0)) "out of bounds memory access")
(assert_trap (invoke "compare" (i32.const -8) (i32.const 0) (i32.const 64)) "out of bounds memory access")
(assert_trap (invoke "find" (i64.const 65000)) "out of bounds memory access")

(invoke "set" (i32.const 65535) (i32.const 200))
(assert_return (invoke "compare" (i32.const 65500) (i32.const 0) (i32.const 1000)) (i32.const 965))
(assert_return (invoke "find" (i64.const 0x100000000)) (i64.const 196605))
(invoke "fill" (i32.const 33) (i32.const 200) (i32.const 2))
(assert_return (invoke "find" (i64.const 1)) (i64.const 96))
