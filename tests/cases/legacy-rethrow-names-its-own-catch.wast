;; A `rethrow` throws what the `catch` that it names has caught, whatever has been thrown since.
(module
  (tag $a (param i32))
  (tag $b (param i32 i64))
  (global $log (mut i32) (i32.const 0))
  (func $log (param i32) (global.set $log (i32.add (i32.mul (global.get $log) (i32.const 10)) (local.get 0))))
  (func $throw (param $x i32)
    (if (i32.eq (local.get $x) (i32.const 1)) (then (throw $a (i32.const 7))))
    (if (i32.eq (local.get $x) (i32.const 2)) (then (throw $b (i32.const 8) (i64.const 9)))))

  (func $nested (param $first i32) (param $second i32) (param $outer i32)
    (try $first
      (do (call $throw (local.get $first)))
      (catch_all
        (try $second
          (do (call $throw (local.get $second)))
          (catch_all
            (if (local.get $outer) (then (rethrow $first)))
            (rethrow $second)))
        (rethrow $first))))
  (func (export "nested") (param i32 i32 i32) (result i32)
    (try (result i32)
      (do (call $nested (local.get 0) (local.get 1) (local.get 2)) (i32.const 0))
      (catch $a)
      (catch $b (i32.add (i32.wrap_i64)))))

  ;; Each clause has an exception of its own, although both end alike.
  (func (export "two_clauses") (param $x i32) (result i32)
    (global.set $log (i32.const 0))
    try
      try
        (call $throw (local.get $x))
      catch $a
        (call $log) (call $log (i32.const 1)) (rethrow 0)
      catch $b
        (drop) (call $log) (call $log (i32.const 1)) (rethrow 0)
      end
    catch $a
      (call $log)
    catch $b
      (call $log (i32.wrap_i64)) (drop)
    end
    (global.get $log))

  ;; The loop could be unrolled, but the `rethrow` that leaves it belongs to one `catch`.
  (func (export "from_a_loop") (param $x i32) (result i32) (local $i i32)
    (try (result i32)
      (do
        (loop $next
          (try $trip
            (do (if (i32.and (local.get $x) (i32.const 1)) (then (throw $a (local.get $i)))))
            (catch_all (if (i32.and (local.get $x) (i32.const 2)) (then (rethrow $trip)))))
          (local.set $x (i32.shr_u (local.get $x) (i32.const 2)))
          (br_if $next (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 3))))
        (i32.const -1))
      (catch $a))))
(assert_return (invoke "nested" (i32.const 0) (i32.const 2) (i32.const 0)) (i32.const 0))
(assert_return (invoke "nested" (i32.const 1) (i32.const 0) (i32.const 0)) (i32.const 7))
(assert_return (invoke "nested" (i32.const 1) (i32.const 2) (i32.const 0)) (i32.const 17))
(assert_return (invoke "nested" (i32.const 1) (i32.const 2) (i32.const 1)) (i32.const 7))
(assert_return (invoke "nested" (i32.const 2) (i32.const 1) (i32.const 1)) (i32.const 17))
(assert_return (invoke "two_clauses" (i32.const 0)) (i32.const 0))
(assert_return (invoke "two_clauses" (i32.const 1)) (i32.const 717))
(assert_return (invoke "two_clauses" (i32.const 2)) (i32.const 819))
(assert_return (invoke "from_a_loop" (i32.const 0x15)) (i32.const -1))
(assert_return (invoke "from_a_loop" (i32.const 0x0d)) (i32.const 1))
(assert_return (invoke "from_a_loop" (i32.const 0x31)) (i32.const 2))

(assert_invalid (module (func (try (do (rethrow 0)) (catch_all)))) "invalid rethrow label")
(assert_invalid (module (func (try (do) (catch_all (rethrow 4294967295))))) "unknown label")
(assert_invalid (module (func (try (do (call 0)) (catch 4294967295)))) "unknown tag")
(assert_malformed (module quote "(func (try (do) (catch_all) (delegate 0)))") "unexpected token")
