;; A long list, whose old links get new ones. `$own_` stands for the module's prefix.
(type $link (struct (field $item anyref) (field $next (mut (ref null $link))) (field $number i32)))
(global $own_list (mut (ref null $link)) (ref.null $link))

(func $own_list_push (param $item anyref) (param $count i32)
  (loop $more
    (global.set $own_list (struct.new $link (local.get $item) (global.get $own_list) (local.get $count)))
    (local.set $item (ref.null any))
    (br_if $more (i32.gt_s (local.tee $count (i32.sub (local.get $count) (i32.const 1))) (i32.const 0)))))

;; After every `$gap` links, one is replaced by a new one.
(func $own_list_renew (param $item anyref) (param $gap i32)
  (local $link (ref null $link)) (local $count i32)
  (local.set $link (global.get $own_list))
  (block $end
    (loop $more
      (br_on_null $end (local.get $link))
      (br_on_null $end (struct.get $link $next))
      (drop)
      (local.set $count (i32.add (local.get $count) (i32.const 1)))
      (if (i32.eqz (i32.rem_u (local.get $count) (local.get $gap)))
        (then
          (struct.set $link $next (local.get $link)
            (struct.new $link
              (local.get $item)
              (struct.get $link $next (struct.get $link $next (local.get $link)))
              (local.get $count)))))
      (local.set $link (struct.get $link $next (local.get $link)))
      (br $more))))

;; Reverses the list, and notes each link.
(func $own_list_reverse
  (local $link (ref null $link)) (local $rest (ref null $link))
  (local.set $rest (global.get $own_list))
  (global.set $own_list (ref.null $link))
  (block $end
    (loop $more
      (local.set $link (br_on_null $end (local.get $rest)))
      (local.set $rest (struct.get $link $next (local.get $link)))
      (struct.set $link $next (local.get $link) (global.get $own_list))
      (global.set $own_list (local.get $link))
      (call $own_note (i64.extend_i32_u (struct.get $link $number (local.get $link))))
      (if (i32.eqz (ref.is_null (struct.get $link $item (local.get $link))))
        (then (call $own_observe (struct.get $link $item (local.get $link)) (i32.const 2))))
      (br $more))))
