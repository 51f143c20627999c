;; Each thread is an instance of its own. It starts from the module's initial globals, tables and segments, whatever
;; its spawner has done to those, and runs the start function, which sees the memory as it is by then.

(type $answer (func (result i32)))
(func $one (result i32) (i32.const 1))
(func $two (result i32) (i32.const 2))
(table $constant 2 2 funcref)
(table $fixed 1 1 funcref)
(table $growing 1 100 funcref)
(table $kept 1 1 exnref)
(elem (table $constant) (i32.const 0) func $one $two)
(elem (table $fixed) (i32.const 0) func $one)
(elem (table $growing) (i32.const 0) func $one)
(elem $functions func $two)
(data $bytes "\2a")
(global $counter (mut i32) (i32.const 5))
(global $function (mut funcref) (ref.func $one))
(global $earlier_starts (mut i32) (i32.const -1))
(global $exception (mut exnref) (ref.null exn))
(tag $carries (param i32))

(func $count_start
  (global.set $earlier_starts (i32.load (i32.const 0)))
  (drop (i32.atomic.rmw.add (i32.const 0) (i32.const 1))))
(start $count_start)

(func $throw (param i32) (throw $carries (local.get 0)))

(func $make (param $value i32) (result exnref)
  (block $caught (result exnref) (try_table (catch_all_ref $caught) (call $throw (local.get $value))) unreachable))

(func $value_of (param $exception exnref) (result i32)
  (block $caught (result i32) (try_table (catch $carries $caught) (throw_ref (local.get $exception))) unreachable))

;; Checks the initial state, and then changes all of it.
(func $use_instance (param $mark i32) (local $trip i32)
  (call $equal (global.get $counter) (i32.const 5))
  (call $equal (call_indirect $constant (type $answer) (i32.and (local.get $mark) (i32.const 1)))
               (i32.add (i32.and (local.get $mark) (i32.const 1)) (i32.const 1)))
  (call $equal (call_indirect $fixed (type $answer) (i32.const 0)) (i32.const 1))
  (call $equal (call_indirect $growing (type $answer) (i32.const 0)) (i32.const 1))
  (call $equal (table.grow $growing (global.get $function) (local.get $mark)) (i32.const 1))
  (call $equal (call_indirect $growing (type $answer) (local.get $mark)) (i32.const 1))
  (table.init $fixed $functions (i32.const 0) (i32.const 0) (i32.const 1))
  (table.set $growing (i32.const 0) (ref.func $two))
  (memory.init $bytes (global.get $own) (i32.const 0) (i32.const 1))
  (call $equal (i32.load8_u (global.get $own)) (i32.const 42))
  (elem.drop $functions)
  (data.drop $bytes)
  (global.set $function (ref.func $two))
  (global.set $counter (local.get $mark))
  (global.set $exception (call $make (local.get $mark)))
  (table.set $kept (i32.const 0) (call $make (i32.add (local.get $mark) (i32.const 100)))))

;; Throws enough for a collection, and checks that the changes have lasted.
(func $check_instance (param $mark i32) (local $trip i32)
  (loop $next
    (local.set $trip (i32.add (local.get $trip) (local.get $mark)))
    (call $equal (call $value_of (call $make (local.get $trip))) (local.get $trip))
    (br_if $next (i32.lt_u (local.get $trip) (i32.mul (local.get $mark) (i32.const 10000)))))
  (call $equal (call $value_of (global.get $exception)) (local.get $mark))
  (call $equal (call $value_of (table.get $kept (i32.const 0))) (i32.add (local.get $mark) (i32.const 100)))
  (call $equal (global.get $counter) (local.get $mark))
  (call $equal (table.size $growing) (i32.add (local.get $mark) (i32.const 1)))
  (call $equal (call_indirect $fixed (type $answer) (i32.const 0)) (i32.const 2)))

(func $thread (param $mark i32)
  (call $equal (global.get $earlier_starts) (i32.const 1))
  (call $equal (global.get $id) (i32.const 1))
  (call $use_instance (local.get $mark))
  (call $meet)
  (call $check_instance (local.get $mark)))

(func $main
  (call $equal (global.get $earlier_starts) (i32.const 0))
  (call $use_instance (i32.const 2))
  (call $equal (call $spawn (i32.const 3)) (i32.const 1))
  (call $meet)
  (call $check_instance (i32.const 2))
  (call $join (i32.const 1)))
