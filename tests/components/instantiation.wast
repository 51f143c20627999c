;; The order of segments and start functions, which the linked module must keep.

;; A start function does not see a later instance's data, and that data overwrites what it stored.
(component
  (core module $First
    (memory (export "memory") 1)
    (global $seen (mut i32) (i32.const -1))
    (data (i32.const 0) "\01")
    (func $start
      (global.set $seen (i32.load (i32.const 0)))
      (i32.store (i32.const 0) (i32.const 0x0707)))
    (start $start)
    (func (export "seen") (result i32) (global.get $seen))
    (func (export "now") (result i32) (i32.load (i32.const 0))))
  (core module $Second (import "" "memory" (memory 1)) (data (i32.const 1) "\02"))
  (core instance $first (instantiate $First))
  (core instance (instantiate $Second (with "" (instance $first))))
  (func (export "seen") (result u32) (canon lift (core func $first "seen")))
  (func (export "now") (result u32) (canon lift (core func $first "now"))))
(assert_return (invoke "seen") (u32.const 1))
(assert_return (invoke "now") (u32.const 0x0207))

;; A segment fits only because a start function has grown the memory.
(component
  (core module $First
    (memory (export "memory") 0)
    (func $start (drop (memory.grow (i32.const 1))))
    (start $start)
    (func (export "byte") (result i32) (i32.load8_u (i32.const 100))))
  (core module $Second (import "" "memory" (memory 0)) (data (i32.const 100) "\2a"))
  (core instance $first (instantiate $First))
  (core instance (instantiate $Second (with "" (instance $first))))
  (func (export "byte") (result u8) (canon lift (core func $first "byte"))))
(assert_return (invoke "byte") (u8.const 42))

;; An earlier start function's trap comes before that of a later segment.
(assert_trap
  (component
    (core module $First (func $start (drop (i32.div_u (i32.const 1) (i32.const 0)))) (start $start))
    (core module $Second (memory 0) (data (i32.const 0) "x"))
    (core instance (instantiate $First))
    (core instance (instantiate $Second)))
  "integer divide by zero")

;; An earlier instance's data comes before a later one's elements.
(assert_trap
  (component
    (core module $First (memory 0) (data (i32.const 0) "x"))
    (core module $Second (table 0 funcref) (func $f) (elem (i32.const 0) $f))
    (core instance (instantiate $First))
    (core instance (instantiate $Second)))
  "out of bounds memory access")

;; A table of stubs is empty until the last module has filled it.
(assert_trap
  (component
    (core module $Stubs
      (table (export "table") 1 1 funcref)
      (func $stub (call_indirect (i32.const 0)))
      (start $stub))
    (core module $Fixup (import "" "table" (table 1 1 funcref)) (func $f) (elem (i32.const 0) $f))
    (core instance $stubs (instantiate $Stubs))
    (core instance (instantiate $Fixup (with "" (instance $stubs)))))
  "uninitialized element")

;; Start functions before the filling and after it. The later segment of `$Again` replaces a slot.
(component
  (core module $Stubs
    (table (export "table") 2 2 funcref)
    (global $log (mut i32) (i32.const 0))
    (func $note (param i32) (global.set $log (i32.add (i32.mul (global.get $log) (i32.const 10)) (local.get 0))))
    (func $start (call $note (i32.const 9)))
    (start $start)
    (func (export "first") (call $note (call_indirect (result i32) (i32.const 0))))
    (func (export "log") (result i32) (call $note (call_indirect (result i32) (i32.const 0))) (global.get $log)))
  (core module $Fixup
    (import "" "table" (table 2 2 funcref))
    (import "" "first" (func $first))
    (func $one (result i32) (i32.const 1))
    (elem (i32.const 0) $one)
    (start $first))
  (core module $Again
    (import "" "table" (table 2 2 funcref))
    (func $two (result i32) (i32.const 2))
    (elem (i32.const 0) $two))
  (core instance $stubs (instantiate $Stubs))
  (core instance (instantiate $Fixup (with "" (instance $stubs))))
  (core instance (instantiate $Again (with "" (instance $stubs))))
  (func (export "log") (result u32) (canon lift (core func $stubs "log"))))
(assert_return (invoke "log") (u32.const 912))

;; A start function that reads a table sees none of a later segment.
(component
  (core module $First
    (table (export "table") 1 funcref)
    (global $was_null (mut i32) (i32.const 0))
    (func $start (global.set $was_null (ref.is_null (table.get (i32.const 0)))))
    (start $start)
    (func (export "filled-later") (result i32)
      (i32.gt_u (global.get $was_null) (ref.is_null (table.get (i32.const 0))))))
  (core module $Second (import "" "table" (table 1 funcref)) (func $f) (elem (i32.const 0) $f))
  (core instance $first (instantiate $First))
  (core instance (instantiate $Second (with "" (instance $first))))
  (func (export "filled-later") (result bool) (canon lift (core func $first "filled-later"))))
(assert_return (invoke "filled-later") (bool.const true))

;; Dynamic linking: one library twice, at the bases that it imports. Each instance has its own passive segments.
(component
  (core module $Main
    (memory (export "memory") 1)
    (table (export "table") 4 funcref)
    (func $seven (result i32) (i32.const 7))
    (global (export "seven") funcref (ref.func $seven))
    (global (export "low") i32 (i32.const 1))
    (global (export "high") i32 (i32.add (i32.const 1) (i32.const 1)))
    (func (export "call") (param i32) (result i32) (call_indirect (result i32) (local.get 0))))
  (core module $Library
    (import "main" "memory" (memory 1))
    (import "main" "table" (table 1 funcref))
    (import "main" "seven" (global $seven funcref))
    (import "" "base" (global $base i32))
    (table $own 1 funcref (global.get $seven))
    (data (i32.mul (global.get $base) (i32.const 16)) "\05")
    (data $once "\03")
    (elem (table 0) (global.get $base) func $get)
    (func $get (export "get") (result i32)
      (memory.init $once (i32.const 0) (i32.const 0) (i32.const 1))
      (data.drop $once)
      (drop (ref.func $exported))
      (i32.add
        (i32.mul (global.get $base) (i32.load8_u (i32.mul (global.get $base) (i32.const 16))))
        (call_indirect $own (result i32) (i32.const 0))))
    (func $exported (export "exported")))
  (core instance $main (instantiate $Main))
  (core instance (instantiate $Library (with "main" (instance $main)) (with "" (instance (export "base" (global $main "low"))))))
  (core instance (instantiate $Library (with "main" (instance $main)) (with "" (instance (export "base" (global $main "high"))))))
  (func (export "call") (param "slot" u32) (result u32) (canon lift (core func $main "call"))))
(assert_return (invoke "call" (u32.const 1)) (u32.const 12))
(assert_return (invoke "call" (u32.const 2)) (u32.const 17))
(assert_trap (invoke "call" (u32.const 2)) "out of bounds memory access")

;; Components and modules as arguments, and an alias that outlives the instance whose import it names.
(component
  (core module $Counter
    (global $count (mut i32) (i32.const 0))
    (func (export "next") (result i32) (global.set $count (i32.add (global.get $count) (i32.const 1))) (global.get $count)))
  (component $Factory
    (import "counter" (core module $Counter (export "next" (func (result i32)))))
    (component $Product
      (core instance $counter (instantiate $Counter))
      (func (export "next") (result u32) (canon lift (core func $counter "next"))))
    (export "product" (component $Product)))
  (instance $factory (instantiate $Factory (with "counter" (core module $Counter))))
  (alias export $factory "product" (component $Product))
  (instance $a (instantiate $Product))
  (instance $b (instantiate $Product))
  (export "a" (func $a "next"))
  (export "b" (instance $b)))
(assert_return (invoke "a") (u32.const 1))
(assert_return (invoke "a") (u32.const 2))
(assert_return (invoke "b#next") (u32.const 1))

;; Types of garbage collection are the same in two modules if their structure is.
(component
  (core module $Maker
    (type $box (struct (field i32)))
    (global (export "box") (ref $box) (struct.new $box (i32.const 6))))
  (core module $User
    (type $other (array i8))
    (type $box (struct (field i32)))
    (import "" "box" (global $box anyref))
    (func (export "open") (result i32) (struct.get $box 0 (ref.cast (ref $box) (global.get $box)))))
  (core instance $maker (instantiate $Maker))
  (core instance $user (instantiate $User (with "" (instance $maker))))
  (func (export "open") (result u32) (canon lift (core func $user "open"))))
(assert_return (invoke "open") (u32.const 6))
