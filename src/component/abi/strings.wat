;; Passing strings from one memory to another.
;;
;; A string is checked in full before anything is allocated. The calls of `realloc` are those that the specification
;; makes, since the receiver can see them: an optimistic size first, then the worst case, and then the exact size.
;;
;; An encoding is 0 for utf8, 1 for utf16 and 2 for latin1+utf16. A string's *form* is its encoding, except that 2
;; is Latin-1 alone. Each export takes the sender's pointer, length and encoding, and returns the receiver's
;; pointer and length.
(module $canon
  (import "" "from" (memory $from 0))
  (import "" "to" (memory $to 0))
  (import "" "check_list" (func $check_list (param i32 i32 i32 i32) (result i32)))
  (import "" "realloc" (func $realloc (param i32 i32 i32 i32) (result i32)))
  (import "canonical ABI" "invalid utf-8" (func $invalid_utf8))
  (import "canonical ABI" "invalid utf-16" (func $invalid_utf16))

  (global $UTF8 i32 (i32.const 0))
  (global $UTF16 i32 (i32.const 1))
  (global $LATIN1 i32 (i32.const 2))
  ;; In the length of a latin1+utf16 string, this bit says that it is UTF-16.
  (global $UTF16_TAG i32 (i32.const 0x8000_0000))

  ;; Each decoder returns the character at `at`, and the address of the next.

  (func $decode_utf8 (param $at i32) (param $end i32) (result i32 i32)
    (local $char i32) (local $len i32) (local $next i32) (local $byte i32)
    (local.set $char (i32.load8_u $from (local.get $at)))
    (if (i32.lt_u (local.get $char) (i32.const 0x80))
      (then (return (local.get $char) (i32.add (local.get $at) (i32.const 1)))))
    (block $invalid
      ;; The first byte starts with as many ones as the character has bytes.
      (local.set $len (i32.clz (i32.xor (i32.shl (local.get $char) (i32.const 24)) (i32.const -1))))
      (br_if $invalid (i32.gt_u (i32.sub (local.get $len) (i32.const 2)) (i32.const 2)))
      (br_if $invalid (i32.gt_u (local.get $len) (i32.sub (local.get $end) (local.get $at))))
      (local.set $char (i32.and (local.get $char) (i32.shr_u (i32.const 0x7f) (local.get $len))))
      (local.set $next (i32.add (local.get $at) (local.get $len)))
      (local.set $at (i32.add (local.get $at) (i32.const 1)))
      (loop $more
        (local.set $byte (i32.xor (i32.load8_u $from (local.get $at)) (i32.const 0x80)))
        (br_if $invalid (i32.ge_u (local.get $byte) (i32.const 0x40)))
        (local.set $char (i32.or (i32.shl (local.get $char) (i32.const 6)) (local.get $byte)))
        (br_if $more (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $next))))
      (br_if $invalid (i32.ne (call $utf8_len (local.get $char)) (local.get $len)))
      (br_if $invalid (i32.gt_u (local.get $char) (i32.const 0x10_ffff)))
      (br_if $invalid (i32.lt_u (i32.sub (local.get $char) (i32.const 0xd800)) (i32.const 0x800)))
      (return (local.get $char) (local.get $next)))
    (call $invalid_utf8)
    (unreachable))

  (func $decode_utf16 (param $at i32) (param $end i32) (result i32 i32)
    (local $unit i32) (local $high i32) (local $low i32)
    (local.set $unit (i32.load16_u $from (local.get $at)))
    (local.set $high (i32.sub (local.get $unit) (i32.const 0xd800)))
    (local.set $at (i32.add (local.get $at) (i32.const 2)))
    (if (i32.ge_u (local.get $high) (i32.const 0x800)) (then (return (local.get $unit) (local.get $at))))
    (block $invalid
      (br_if $invalid (i32.ge_u (local.get $high) (i32.const 0x400)))
      (br_if $invalid (i32.eq (local.get $at) (local.get $end)))
      (local.set $low (i32.sub (i32.load16_u $from (local.get $at)) (i32.const 0xdc00)))
      (br_if $invalid (i32.ge_u (local.get $low) (i32.const 0x400)))
      (return
        (i32.add (i32.or (i32.shl (local.get $high) (i32.const 10)) (local.get $low)) (i32.const 0x1_0000))
        (i32.add (local.get $at) (i32.const 2))))
    (call $invalid_utf16)
    (unreachable))

  (func $decode_char (param $at i32) (param $end i32) (param $form i32) (result i32 i32)
    (if (i32.eq (local.get $form) (global.get $UTF8))
      (then (return (call $decode_utf8 (local.get $at) (local.get $end)))))
    (if (i32.eq (local.get $form) (global.get $UTF16))
      (then (return (call $decode_utf16 (local.get $at) (local.get $end)))))
    (i32.load8_u $from (local.get $at))
    (i32.add (local.get $at) (i32.const 1)))

  (func $utf8_len (param $char i32) (result i32)
    (i32.add
      (i32.add (i32.const 1) (i32.ge_u (local.get $char) (i32.const 0x80)))
      (i32.add (i32.ge_u (local.get $char) (i32.const 0x800)) (i32.ge_u (local.get $char) (i32.const 0x1_0000)))))

  (func $check_utf8 (param $at i32) (param $end i32)
    (loop $next
      ;; Eight characters of ASCII at a time.
      (if (i32.ge_u (i32.sub (local.get $end) (local.get $at)) (i32.const 8))
        (then
          (if (i64.eqz (i64.and (i64.load $from (local.get $at)) (i64.const 0x8080_8080_8080_8080)))
            (then (local.set $at (i32.add (local.get $at) (i32.const 8))) (br $next)))))
      (if (i32.ne (local.get $at) (local.get $end))
        (then (call $decode_utf8 (local.get $at) (local.get $end)) (local.set $at) (drop) (br $next)))))

  (func $check_utf16 (param $at i32) (param $end i32)
    (loop $next
      (if (i32.ne (local.get $at) (local.get $end))
        (then (call $decode_utf16 (local.get $at) (local.get $end)) (local.set $at) (drop) (br $next)))))

  ;; Returns a string's form, its length in code units, and its end.
  (func $check_string (param $at i32) (param $len i32) (param $encoding i32) (result i32 i32 i32)
    (local $end i32)
    (if (i32.eq (local.get $encoding) (global.get $UTF8))
      (then
        (local.set $end (i32.add (local.get $at) (call $check_list (local.get $at) (local.get $len) (i32.const 1) (i32.const 1))))
        (call $check_utf8 (local.get $at) (local.get $end))
        (return (global.get $UTF8) (local.get $len) (local.get $end))))
    (if (i32.eq (local.get $encoding) (global.get $LATIN1))
      (then
        (if (i32.eqz (i32.and (local.get $len) (global.get $UTF16_TAG)))
          (then
            (local.set $end (i32.add (local.get $at) (call $check_list (local.get $at) (local.get $len) (i32.const 1) (i32.const 2))))
            (return (global.get $LATIN1) (local.get $len) (local.get $end))))
        (local.set $len (i32.xor (local.get $len) (global.get $UTF16_TAG)))))
    (local.set $end (i32.add (local.get $at) (call $check_list (local.get $at) (local.get $len) (i32.const 2) (i32.const 2))))
    (call $check_utf16 (local.get $at) (local.get $end))
    (global.get $UTF16)
    (local.get $len)
    (local.get $end))

  ;; Each writer puts the characters from `at` on at `out`, and returns how many bytes it wrote.

  (func $write_utf8 (param $at i32) (param $end i32) (param $form i32) (param $out i32) (result i32)
    (local $char i32) (local $written i32) (local $len i32) (local $rest i32) (local $first i32)
    (loop $next
      (if (i32.eq (local.get $at) (local.get $end)) (then (return (local.get $written))))
      (call $decode_char (local.get $at) (local.get $end) (local.get $form)) (local.set $at) (local.set $char)
      (local.set $first (i32.add (local.get $out) (local.get $written)))
      (local.set $len (call $utf8_len (local.get $char)))
      (if (local.tee $rest (i32.sub (local.get $len) (i32.const 1)))
        (then
          (loop $more
            (i32.store8 $to (i32.add (local.get $first) (local.get $rest))
              (i32.or (i32.and (local.get $char) (i32.const 0x3f)) (i32.const 0x80)))
            (local.set $char (i32.shr_u (local.get $char) (i32.const 6)))
            (br_if $more (local.tee $rest (i32.sub (local.get $rest) (i32.const 1)))))
          (local.set $char (i32.or (local.get $char) (i32.shr_u (i32.const 0xff00) (local.get $len))))))
      (i32.store8 $to (local.get $first) (local.get $char))
      (local.set $written (i32.add (local.get $written) (local.get $len)))
      (br $next))
    (unreachable))

  (func $write_utf16 (param $at i32) (param $end i32) (param $form i32) (param $out i32) (result i32)
    (local $char i32) (local $written i32)
    (loop $next
      (if (i32.eq (local.get $at) (local.get $end)) (then (return (local.get $written))))
      (call $decode_char (local.get $at) (local.get $end) (local.get $form)) (local.set $at) (local.set $char)
      (if (i32.ge_u (local.get $char) (i32.const 0x1_0000))
        (then
          (local.set $char (i32.sub (local.get $char) (i32.const 0x1_0000)))
          (i32.store16 $to (i32.add (local.get $out) (local.get $written))
            (i32.or (i32.shr_u (local.get $char) (i32.const 10)) (i32.const 0xd800)))
          (local.set $written (i32.add (local.get $written) (i32.const 2)))
          (local.set $char (i32.or (i32.and (local.get $char) (i32.const 0x3ff)) (i32.const 0xdc00)))))
      (i32.store16 $to (i32.add (local.get $out) (local.get $written)) (local.get $char))
      (local.set $written (i32.add (local.get $written) (i32.const 2)))
      (br $next))
    (unreachable))

  ;; Writes a byte for each character, up to the first that is not below `limit`. Also returns where that one is.
  (func $write_bytes (param $at i32) (param $end i32) (param $form i32) (param $out i32) (param $limit i32) (result i32 i32)
    (local $char i32) (local $next i32) (local $written i32)
    (block $done
      (loop $more
        (br_if $done (i32.eq (local.get $at) (local.get $end)))
        (call $decode_char (local.get $at) (local.get $end) (local.get $form)) (local.set $next) (local.set $char)
        (br_if $done (i32.ge_u (local.get $char) (local.get $limit)))
        (i32.store8 $to (i32.add (local.get $out) (local.get $written)) (local.get $char))
        (local.set $written (i32.add (local.get $written) (i32.const 1)))
        (local.set $at (local.get $next))
        (br $more)))
    (local.get $written)
    (local.get $at))

  ;; Turns the Latin-1 at `out` into UTF-16, in place.
  (func $widen_latin1 (param $out i32) (param $len i32)
    (loop $next
      (if (local.get $len)
        (then
          (local.set $len (i32.sub (local.get $len) (i32.const 1)))
          (i32.store16 $to (i32.add (local.get $out) (i32.shl (local.get $len) (i32.const 1)))
            (i32.load8_u $to (i32.add (local.get $out) (local.get $len))))
          (br $next)))))

  (func $shrink_string (param $out i32) (param $capacity i32) (param $align i32) (param $size i32) (result i32)
    (if (result i32) (i32.lt_u (local.get $size) (local.get $capacity))
      (then (call $realloc (local.get $out) (local.get $capacity) (local.get $align) (local.get $size)))
      (else (local.get $out))))

  ;; The common case has a function of its own, so that a program with no other has none of the rest.
  (func $copy_utf8 (export "copy_utf8") (param $at i32) (param $len i32) (param $encoding i32) (result i32 i32)
    (local $out i32)
    (call $check_utf8 (local.get $at)
      (i32.add (local.get $at) (call $check_list (local.get $at) (local.get $len) (i32.const 1) (i32.const 1))))
    (local.set $out (call $realloc (i32.const 0) (i32.const 0) (i32.const 1) (local.get $len)))
    (memory.copy $to $from (local.get $out) (local.get $at) (local.get $len))
    (local.get $out)
    (local.get $len))

  ;; From another encoding.
  (func $to_utf8 (export "to_utf8") (param $at i32) (param $len i32) (param $encoding i32) (result i32 i32)
    (local $form i32) (local $end i32) (local $out i32) (local $size i32) (local $capacity i32)
    (call $check_string (local.get $at) (local.get $len) (local.get $encoding)) (local.set $end) (local.set $len) (local.set $form)
    (local.set $out (call $realloc (i32.const 0) (i32.const 0) (i32.const 1) (local.get $len)))
    (call $write_bytes (local.get $at) (local.get $end) (local.get $form) (local.get $out) (i32.const 0x80))
    (local.set $at) (local.set $size)
    (if (i32.eq (local.get $at) (local.get $end)) (then (return (local.get $out) (local.get $size))))

    (local.set $capacity
      (i32.mul (local.get $len) (select (i32.const 3) (i32.const 2) (i32.eq (local.get $form) (global.get $UTF16)))))
    (local.set $out (call $realloc (local.get $out) (local.get $len) (i32.const 1) (local.get $capacity)))
    (local.set $size
      (i32.add (local.get $size)
        (call $write_utf8 (local.get $at) (local.get $end) (local.get $form) (i32.add (local.get $out) (local.get $size)))))
    (call $shrink_string (local.get $out) (local.get $capacity) (i32.const 1) (local.get $size))
    (local.get $size))

  (func $to_utf16 (export "to_utf16") (param $at i32) (param $len i32) (param $encoding i32) (result i32 i32)
    (local $form i32) (local $end i32) (local $out i32) (local $size i32) (local $capacity i32)
    (call $check_string (local.get $at) (local.get $len) (local.get $encoding)) (local.set $end) (local.set $len) (local.set $form)
    (local.set $capacity (i32.shl (local.get $len) (i32.const 1)))
    (local.set $out (call $realloc (i32.const 0) (i32.const 0) (i32.const 2) (local.get $capacity)))
    (local.set $size (call $write_utf16 (local.get $at) (local.get $end) (local.get $form) (local.get $out)))
    (call $shrink_string (local.get $out) (local.get $capacity) (i32.const 2) (local.get $size))
    (i32.shr_u (local.get $size) (i32.const 1)))

  (func $to_latin1_or_utf16 (export "to_latin1_or_utf16") (param $at i32) (param $len i32) (param $encoding i32) (result i32 i32)
    (local $form i32) (local $end i32) (local $out i32) (local $size i32) (local $capacity i32)
    (local $is_probably_utf16 i32)
    (call $check_string (local.get $at) (local.get $len) (local.get $encoding)) (local.set $end) (local.set $len) (local.set $form)
    ;; A sender that could have chosen Latin-1 and did not gets the worst case at once.
    (local.set $is_probably_utf16 (i32.ne (local.get $form) (local.get $encoding)))
    (local.set $capacity (i32.shl (local.get $len) (local.get $is_probably_utf16)))
    (local.set $out (call $realloc (i32.const 0) (i32.const 0) (i32.const 2) (local.get $capacity)))
    (call $write_bytes (local.get $at) (local.get $end) (local.get $form) (local.get $out) (i32.const 0x100))
    (local.set $at) (local.set $size)
    (if (i32.eq (local.get $at) (local.get $end))
      (then
        (return
          (if (result i32) (local.get $is_probably_utf16)
            (then (call $realloc (local.get $out) (local.get $capacity) (i32.const 1) (local.get $size)))
            (else (call $shrink_string (local.get $out) (local.get $capacity) (i32.const 2) (local.get $size))))
          (local.get $size))))

    (if (i32.eqz (local.get $is_probably_utf16))
      (then
        (local.set $capacity (i32.shl (local.get $len) (i32.const 1)))
        (local.set $out (call $realloc (local.get $out) (local.get $len) (i32.const 2) (local.get $capacity)))))
    (call $widen_latin1 (local.get $out) (local.get $size))
    (local.set $size (i32.shl (local.get $size) (i32.const 1)))
    (local.set $size
      (i32.add (local.get $size)
        (call $write_utf16 (local.get $at) (local.get $end) (local.get $form) (i32.add (local.get $out) (local.get $size)))))
    (call $shrink_string (local.get $out) (local.get $capacity) (i32.const 2) (local.get $size))
    (i32.or (i32.shr_u (local.get $size) (i32.const 1)) (global.get $UTF16_TAG))))
