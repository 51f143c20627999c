;; Notifies race with waits that time out. Each waiter that a notify counts must return as woken, and no other.
;; Then two threads take turns with no timeout, which a lost wake-up would never finish.

(global $word i32 (i32.const 0))
(global $woken i32 (i32.const 64))
(global $turn i32 (i32.const 128))

(func $wait_briefly (local $trip i32) (local $outcome i32)
  (loop $next
    (local.set $outcome
      (memory.atomic.wait64 (global.get $word) (i64.const 0) (i64.extend_i32_u (i32.mul (local.get $trip) (i32.const 50)))))
    (call $assert (i32.ne (local.get $outcome) (i32.const 1)))
    (drop (i32.atomic.rmw.add (global.get $woken) (i32.eqz (local.get $outcome))))
    (br_if $next (i32.lt_u (local.tee $trip (i32.add (local.get $trip) (i32.const 1))) (i32.const 40)))))

(func $take_turns (param $mine i32)
  (loop $next
    (loop $sleep
      (br_if $sleep (i32.ne (i32.const 1)
        (memory.atomic.wait32 (global.get $turn) (i32.sub (local.get $mine) (i32.const 1)) (i64.const -1)))))
    (call $raise (global.get $turn))
    (br_if $next (i32.lt_u (local.tee $mine (i32.add (local.get $mine) (i32.const 2))) (i32.const 200)))))

(func $thread (param $takes_turns i32)
  (if (local.get $takes_turns) (then (call $take_turns (i32.const 1))) (else (call $wait_briefly))))

(func $main (local $notified i32) (local $count i32)
  (call $start (i32.const 0))
  (call $start (i32.const 0))
  (call $start (i32.const 0))
  (loop $next
    (call $equal (memory.atomic.notify (global.get $word) (i32.const 0)) (i32.const 0))
    (call $equal (memory.atomic.notify offset=4 (global.get $word) (i32.const -1)) (i32.const 0))
    (local.set $count (memory.atomic.notify (global.get $word) (i32.const 2)))
    (call $assert (i32.le_u (local.get $count) (i32.const 2)))
    (local.set $notified (i32.add (local.get $notified) (local.get $count)))
    (drop (memory.atomic.wait32 (global.get $turn) (i32.const 0) (i64.const 1)))
    (br_if $next (i32.lt_u (i32.atomic.load (global.get $ended)) (i32.const 3))))
  (call $equal (i32.load (global.get $woken)) (local.get $notified))

  (call $start (i32.const 1))
  (call $take_turns (i32.const 0))
  (call $join (i32.const 4))
  (call $equal (i32.load (global.get $turn)) (i32.const 200)))
