;; One thread counts up in a message and then in a flag. Whoever reads the flag and then the message must find the
;; message no older. The flag is atomic for half of the count and then plain, as a `volatile` one is.

(global $message i32 (i32.const 0))
(global $flag i32 (i32.const 64))
(global $half i32 (i32.const 50000))
(global $last i32 (i32.const 1000000))

(func $thread (param $count i32)
  (call $meet)
  (loop $next
    (i32.store (global.get $message) (local.tee $count (i32.add (local.get $count) (i32.const 1))))
    (i32.atomic.store (global.get $flag) (local.get $count))
    (br_if $next (i32.lt_u (local.get $count) (global.get $half))))
  (call $meet)
  (loop $next
    (i32.store (global.get $message) (local.tee $count (i32.add (local.get $count) (i32.const 1))))
    (i32.store (global.get $flag) (local.get $count))
    (br_if $next (i32.lt_u (local.get $count) (global.get $last)))))

(func $main (local $seen i32)
  (call $start (i32.const 0))
  (call $meet)
  (loop $next
    (local.set $seen (i32.atomic.load (global.get $flag)))
    (call $assert (i32.ge_u (i32.load (global.get $message)) (local.get $seen)))
    (br_if $next (i32.lt_u (local.get $seen) (global.get $half))))
  (call $meet)
  ;; The first load has one use, which tempts selection to do it there, after the second.
  (loop $next
    (if (i32.gt_u (i32.load (global.get $flag)) (local.tee $seen (i32.load (global.get $message))))
      (then unreachable))
    (br_if $next (i32.lt_u (local.get $seen) (global.get $last)))))
