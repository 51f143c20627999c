;; Each thread counts up in its own word, and after each store logs what the other's holds. If one's store of `i`
;; is followed by a load that misses the other's store of `j`, the load after that store of `j` must see `i`.
;; The rounds use an atomic store, an exchange, and a plain store with a fence.

(global $steps i32 (i32.const 20000))

(func $log (param $side i32) (param $step i32) (result i32)
  (i32.add (i32.shl (i32.add (local.get $side) (i32.const 1)) (i32.const 20)) (i32.shl (local.get $step) (i32.const 2))))

(func $race (param $side i32) (param $round i32) (local $step i32) (local $mine i32) (local $theirs i32)
  (local.set $mine (i32.shl (local.get $side) (i32.const 6)))
  (local.set $theirs (i32.xor (local.get $mine) (i32.const 64)))
  (i32.atomic.store (local.get $mine) (i32.const 0))
  (call $meet)
  (loop $next
    (local.set $step (i32.add (local.get $step) (i32.const 1)))
    (block $stored
      (block $fenced
        (block $exchanged
          (block $atomic (br_table $atomic $exchanged $fenced (i32.rem_u (local.get $round) (i32.const 3))))
          (i32.atomic.store (local.get $mine) (local.get $step))
          (br $stored))
        (drop (i32.atomic.rmw.xchg (local.get $mine) (local.get $step)))
        (br $stored))
      (i32.store (local.get $mine) (local.get $step))
      (atomic.fence))
    (i32.store (call $log (local.get $side) (local.get $step)) (i32.atomic.load (local.get $theirs)))
    (br_if $next (i32.lt_u (local.get $step) (global.get $steps))))
  (call $meet))

(func $check (param $side i32) (local $step i32) (local $missed i32)
  (loop $next
    (local.set $step (i32.add (local.get $step) (i32.const 1)))
    (local.set $missed (i32.add (i32.load (call $log (local.get $side) (local.get $step))) (i32.const 1)))
    (if (i32.le_u (local.get $missed) (global.get $steps))
      (then (call $assert
        (i32.ge_u (i32.load (call $log (i32.eqz (local.get $side)) (local.get $missed))) (local.get $step)))))
    (br_if $next (i32.lt_u (local.get $step) (global.get $steps)))))

(func $thread (param $side i32) (local $round i32)
  (loop $next
    (call $race (local.get $side) (local.get $round))
    (call $check (local.get $side))
    (br_if $next (i32.lt_u (local.tee $round (i32.add (local.get $round) (i32.const 1))) (i32.const 6)))))

(func $main (call $start (i32.const 1)) (call $thread (i32.const 0)) (call $join (i32.const 1)))
