;; What every module has. `$own_` stands for the module's prefix.
(rec
  (type $bytes (array (mut i8)))
  (type $vectors (array v128))
  (type $litter (struct (field i64) (field anyref))))

(global $own_sum (mut i64) (i64.const 0))
(func $own_note (param $bits i64)
  (global.set $own_sum
    (i64.mul (i64.add (i64.rotl (global.get $own_sum) (i64.const 23)) (local.get $bits))
             (i64.const 0x9e3779b97f4a7c15))))

;; Notes what `$object` reaches, up to so many objects.
(global $own_steps (mut i32) (i32.const 0))
(func $own_observe (param $object anyref) (param $steps i32)
  (global.set $own_steps (local.get $steps))
  (call $own_walk (local.get $object) (i32.const 5)))

;; Makes garbage of many sizes, full of bits that are no valid reference. It escapes, so it must be made.
(global $own_litter (mut anyref) (ref.null any))
(func $own_churn (param $count i32)
  (loop $next
    (global.set $own_litter
      (struct.new $litter (i64.const 0x5a5a5a5a5a5a5a58)
        (array.new $bytes (i32.const 0x58) (i32.and (i32.mul (local.get $count) (i32.const 24)) (i32.const 255)))))
    (br_if $next (i32.gt_s (local.tee $count (i32.sub (local.get $count) (i32.const 1))) (i32.const 0)))))

;; The first few times, it makes megabytes of garbage, for a collector that is under no stress.
(global $own_floods (mut i32) (i32.const 0))
(func $own_flood
  (local $count i32)
  (if (i32.lt_u (global.get $own_floods) (i32.const 4))
    (then
      (global.set $own_floods (i32.add (global.get $own_floods) (i32.const 1)))
      (loop $next
        (global.set $own_litter (array.new_default $vectors (i32.const 0x4000)))
        (br_if $next (i32.lt_u (local.tee $count (i32.add (local.get $count) (i32.const 1))) (i32.const 36))))))
  (call $own_churn (i32.const 40)))
