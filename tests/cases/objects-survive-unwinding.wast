;; Objects survive while only an exception holds them, or only a frame that waits for one.
(module
  (type $box (struct (field $value (mut i32))))
  (type $holder (struct (field (mut exnref))))
  (tag $boxed (param (ref $box)))
  (global $held (mut (ref null $holder)) (ref.null none))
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

  ;; Each frame collects as it passes the exception on.
  (func $dive (param $depth i32) (param $value i32)
    (if (i32.eqz (local.get $depth)) (then (throw $boxed (call $new (local.get $value)))))
    (block $cleanup (result exnref)
      (try_table (catch_all_ref $cleanup) (call $dive (i32.sub (local.get $depth) (i32.const 1)) (local.get $value)))
      (unreachable))
    (call $churn)
    (throw_ref))

  (func (export "handler") (param $x i32) (result i32) (local $mine (ref $box))
    (local.set $mine (call $new (i32.const 1000)))
    (block $caught (result (ref $box))
      (try_table (catch $boxed $caught) (call $dive (i32.const 3) (local.get $x)))
      (unreachable))
    (call $churn)
    (i32.add (struct.get $box $value) (struct.get $box $value (local.get $mine))))

  ;; An old object gets a young exception, whose payload is the same object each time that it is thrown.
  (func $payload (result (ref $box))
    (block $caught (result (ref $box))
      (try_table (catch $boxed $caught) (throw_ref (struct.get $holder 0 (global.get $held))))
      (unreachable)))
  (func (export "stored") (param $x i32) (result i32)
    (global.set $held (struct.new_default $holder))
    (call $churn)
    (struct.set $holder 0 (global.get $held)
      (block $caught (result exnref)
        (try_table (catch_all_ref $caught) (call $dive (i32.const 0) (i32.const 0)))
        (unreachable)))
    (call $churn)
    (struct.set $box $value (call $payload) (local.get $x))
    (call $churn)
    (struct.get $box $value (call $payload)))

  ;; Another exception comes and goes before the first is thrown again.
  (func (export "legacy") (param $x i32) (result i32)
    (try (result i32)
      (do
        (try $first
          (do (throw $boxed (call $new (local.get $x))))
          (catch_all
            (try (do (call $dive (i32.const 1) (i32.const -1))) (catch_all (call $churn)))
            (rethrow $first)))
        (i32.const 0))
      (catch $boxed (call $churn) (struct.get $box $value)))))
(assert_return (invoke "handler" (i32.const 7)) (i32.const 1007))
(assert_return (invoke "stored" (i32.const 8)) (i32.const 8))
(assert_return (invoke "legacy" (i32.const 9)) (i32.const 9))
