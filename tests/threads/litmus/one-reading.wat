;; A load is done once, however many uses it has, and again on each trip of its loop. One thread flips a word while
;; the other makes two choices by one test of it.

(global $word i32 (i32.const 0))
(global $stop i32 (i32.const 64))

(func $thread (param i32)
  (call $meet)
  (loop $flip
    (i32.store (global.get $word) (i32.const 7))
    (i32.store (global.get $word) (i32.const 0))
    (br_if $flip (i32.eqz (i32.load (global.get $stop))))))

(func $main (local $trip i32) (local $is_set i32)
  (call $start (i32.const 0))
  (call $meet)
  (loop $next
    (local.set $trip (i32.add (local.get $trip) (i32.const 1)))
    (local.set $is_set (i32.gt_u (i32.load (global.get $word)) (i32.const 3)))
    (call $equal
      (i32.add (select (local.get $trip) (i32.const 0) (local.get $is_set))
               (select (i32.const 0) (local.get $trip) (local.get $is_set)))
      (local.get $trip))
    (br_if $next (i32.lt_u (local.get $trip) (i32.const 1000000))))
  (i32.store (global.get $stop) (i32.const 1))
  (call $join (i32.const 1)))
