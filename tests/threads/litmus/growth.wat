;; Two threads grow the memory a page at a time, up to its maximum, and use its last bytes as they go. Each page must
;; go to one of them, and whatever `memory.size` has shown must be there.

(func $thread (param $mark i32) (local $page i32) (local $last i32) (local $pages i32)
  (call $meet)
  (block $full
    (loop $next
      (br_if $full (i32.eq (local.tee $page (memory.grow (i32.const 1))) (i32.const -1)))
      (local.set $pages (i32.add (local.get $pages) (i32.const 1)))
      (local.set $last (i32.sub (i32.shl (memory.size) (i32.const 16)) (i32.const 300)))
      (call $assert (i32.gt_u (local.get $last) (i32.shl (local.get $page) (i32.const 16))))
      (if (i32.eqz (i32.and (local.get $page) (i32.const 15)))
        (then
          (memory.fill (local.get $last) (local.get $mark) (i32.const 300))
          (memory.copy (global.get $own) (local.get $last) (i32.const 200))
          (call $assert (i32.load8_u (global.get $own)))))
      (br $next)))
  (drop (i32.atomic.rmw.add (i32.const 0) (local.get $pages))))

(func $main (local $initial i32)
  (drop (memory.grow (i32.const 3000)))
  (local.set $initial (memory.size))
  (call $start (i32.const 2))
  (call $thread (i32.const 1))
  (call $join (i32.const 1))
  (call $equal (memory.size) (i32.const 4096))
  (call $equal (i32.add (local.get $initial) (i32.load (i32.const 0))) (i32.const 4096)))
