;; Two threads update the same words with each kind of read-modify-write, and no update may be lost.

(global $trips i32 (i32.const 10001))

;; With the results unused: a count of each width, all in one word but the widest.
(func $count
  (drop (i32.atomic.rmw8.add_u (i32.const 0) (i32.const 1)))
  (drop (i32.atomic.rmw16.sub_u (i32.const 2) (i32.const 1)))
  (drop (i32.atomic.rmw.add (i32.const 4) (i32.const 1)))
  (drop (i64.atomic.rmw.add (i32.const 8) (i64.const 0x100000001))))

;; Each ticket is handed out once, so the two sums add up to that of them all.
(func $take_tickets (result i32)
  (i32.sub (i32.atomic.rmw.add (i32.const 16) (i32.const 1)) (i32.atomic.rmw.sub (i32.const 20) (i32.const 1))))

;; Nobody else changes this thread's bit.
(func $toggle (param $bit i32)
  (call $equal (i32.and (i32.atomic.rmw.or (i32.const 24) (local.get $bit)) (local.get $bit)) (i32.const 0))
  (call $assert (i32.and (i32.atomic.rmw8.xor_u (i32.const 24) (local.get $bit)) (local.get $bit)))
  (drop (i32.atomic.rmw16.or_u (i32.const 24) (local.get $bit)))
  (call $assert
    (i32.and (i32.atomic.rmw.and (i32.const 24) (i32.xor (local.get $bit) (i32.const -1))) (local.get $bit))))

(func $compare_and_count (local $old i32)
  (loop $again
    (local.set $old (i32.load (i32.const 28)))
    (br_if $again (i32.ne (local.get $old)
      (i32.atomic.rmw.cmpxchg (i32.const 28) (local.get $old) (i32.add (local.get $old) (i32.const 1)))))))

(func $thread (param $bit i32) (local $trip i32) (local $tickets i32) (local $token i32)
  (local.set $token (local.get $bit))
  (call $meet)
  (loop $next
    (call $count)
    (local.set $tickets (i32.add (local.get $tickets) (call $take_tickets)))
    (call $toggle (local.get $bit))
    (call $compare_and_count)
    ;; Tokens change hands, and none is lost or copied.
    (local.set $token (i32.add (i32.atomic.rmw.xchg (i32.const 32) (local.get $token)) (i32.const 1)))
    (br_if $next (i32.lt_u (local.tee $trip (i32.add (local.get $trip) (i32.const 1))) (global.get $trips))))
  (drop (i32.atomic.rmw.add (i32.const 36) (local.get $tickets)))
  (drop (i32.atomic.rmw.add (i32.const 40) (local.get $token))))

(func $main (local $total i32)
  (call $start (i32.const 2))
  (call $thread (i32.const 1))
  (call $join (i32.const 1))
  (local.set $total (i32.mul (global.get $trips) (i32.const 2)))
  (call $equal (i32.load16_u (i32.const 0)) (i32.and (local.get $total) (i32.const 0xff)))
  (call $equal (i32.load16_s (i32.const 2)) (i32.sub (i32.const 0) (local.get $total)))
  (call $equal (i32.load (i32.const 4)) (local.get $total))
  (call $equal (i32.load (i32.const 8)) (local.get $total))
  (call $equal (i32.load (i32.const 12)) (local.get $total))
  (call $equal (i32.load (i32.const 36)) (i32.mul (local.get $total) (i32.sub (local.get $total) (i32.const 1))))
  (call $equal (i32.load (i32.const 28)) (local.get $total))
  (call $equal (i32.add (i32.load (i32.const 32)) (i32.load (i32.const 40))) (i32.add (local.get $total) (i32.const 3))))
