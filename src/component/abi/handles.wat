;; The handle table of one component instance. It lies in an arena, and moves when it grows.
;;
;; A handle is the index, from 1, of an entry of four words:
;;
;;    0  type   the resource type, from 1, or 0 if the entry is free
;;    4  rep    the resource's representation, or the next free handle
;;    8  scope  0 if the handle owns the resource, and otherwise the depth of the call that borrowed it
;;   12  lent   0 unless a call has borrowed from it, and otherwise the next lent handle, or -1
;;
;; Calls nest, so the lent handles form a stack, and a call ends its loans by popping to where it began.
(module $canon
  (import "" "memory" (memory 0))
  (import "" "realloc" (func $realloc (param i32 i32 i32 i32) (result i32)))
  (import "canonical ABI" "unknown handle index" (func $unknown))
  (import "canonical ABI" "handle used with the wrong type" (func $wrong_type))
  (import "canonical ABI" "cannot give away a borrowed handle" (func $not_owned))
  (import "canonical ABI" "cannot remove owned resource while borrowed" (func $still_lent))
  (import "canonical ABI" "borrow handles still remain at the end of the call" (func $borrows_remain))
  (import "canonical ABI" "out of memory" (func $out_of_memory))

  (global $entries (mut i32) (i32.const 0))
  (global $len (mut i32) (i32.const 0))
  (global $capacity (mut i32) (i32.const 0))
  (global $first_free (mut i32) (i32.const 0))
  (global $last_lent (mut i32) (i32.const -1))
  ;; How many calls into the instance that take borrows are under way, and how many handles they hold.
  (global $depth (mut i32) (i32.const 0))
  (global $borrows (mut i32) (i32.const 0))

  (func $handle_address (param $handle i32) (result i32)
    (i32.add (global.get $entries) (i32.shl (i32.sub (local.get $handle) (i32.const 1)) (i32.const 4))))

  (func $grow_handles
    (local $capacity i32)
    (if (i32.ge_u (global.get $capacity) (i32.const 0x400_0000))
      (then (call $out_of_memory) (unreachable)))
    (local.set $capacity (select (i32.shl (global.get $capacity) (i32.const 1)) (i32.const 16) (global.get $capacity)))
    (global.set $entries
      (call $realloc (global.get $entries) (i32.shl (global.get $capacity) (i32.const 4))
        (i32.const 4) (i32.shl (local.get $capacity) (i32.const 4))))
    (global.set $capacity (local.get $capacity)))

  (func $add_handle (param $rep i32) (param $type i32) (param $scope i32) (result i32)
    (local $handle i32) (local $entry i32)
    (if (local.tee $handle (global.get $first_free))
      (then (global.set $first_free (i32.load offset=4 (call $handle_address (local.get $handle)))))
      (else
        (if (i32.eq (global.get $len) (global.get $capacity)) (then (call $grow_handles)))
        (global.set $len (local.tee $handle (i32.add (global.get $len) (i32.const 1))))))
    (local.set $entry (call $handle_address (local.get $handle)))
    (i32.store offset=0 (local.get $entry) (local.get $type))
    (i32.store offset=4 (local.get $entry) (local.get $rep))
    (i32.store offset=8 (local.get $entry) (local.get $scope))
    (local.get $handle))

  ;; The address of a handle's entry.
  (func $find_handle (param $handle i32) (param $type i32) (result i32)
    (local $entry i32)
    (if (i32.ge_u (i32.sub (local.get $handle) (i32.const 1)) (global.get $len))
      (then (call $unknown) (unreachable)))
    (local.set $entry (call $handle_address (local.get $handle)))
    (if (i32.ne (i32.load (local.get $entry)) (local.get $type))
      (then
        (if (i32.load (local.get $entry)) (then (call $wrong_type)) (else (call $unknown)))
        (unreachable)))
    (local.get $entry))

  (func $add_own (export "add_own") (param $rep i32) (param $type i32) (result i32)
    (call $add_handle (local.get $rep) (local.get $type) (i32.const 0)))

  (func $add_borrow (export "add_borrow") (param $rep i32) (param $type i32) (result i32)
    (global.set $borrows (i32.add (global.get $borrows) (i32.const 1)))
    (call $add_handle (local.get $rep) (local.get $type) (global.get $depth)))

  (func $handle_rep (export "rep") (param $handle i32) (param $type i32) (result i32)
    (i32.load offset=4 (call $find_handle (local.get $handle) (local.get $type))))

  ;; Returns the rep, and whether the handle owned it.
  (func $remove_handle (export "remove") (param $handle i32) (param $type i32) (result i32 i32)
    (local $entry i32) (local $rep i32)
    (local.set $entry (call $find_handle (local.get $handle) (local.get $type)))
    (if (i32.load offset=12 (local.get $entry)) (then (call $still_lent) (unreachable)))
    (local.set $rep (i32.load offset=4 (local.get $entry)))
    (i32.store offset=0 (local.get $entry) (i32.const 0))
    (i32.store offset=4 (local.get $entry) (global.get $first_free))
    (global.set $first_free (local.get $handle))
    (if (i32.load offset=8 (local.get $entry))
      (then
        (global.set $borrows (i32.sub (global.get $borrows) (i32.const 1)))
        (return (local.get $rep) (i32.const 0))))
    (local.get $rep)
    (i32.const 1))

  (func $remove_own (export "remove_own") (param $handle i32) (param $type i32) (result i32)
    (call $remove_handle (local.get $handle) (local.get $type))
    (if (i32.eqz) (then (call $not_owned) (unreachable))))

  ;; A handle that an outer call has lent stays where it is on the stack.
  (func $lend_handle (export "lend") (param $handle i32) (param $type i32) (result i32)
    (local $entry i32)
    (local.set $entry (call $find_handle (local.get $handle) (local.get $type)))
    (if (i32.eqz (i32.load offset=12 (local.get $entry)))
      (then
        (i32.store offset=12 (local.get $entry) (global.get $last_lent))
        (global.set $last_lent (local.get $handle))))
    (i32.load offset=4 (local.get $entry)))

  ;; Returns what `end_loans` takes.
  (func $begin_loans (export "begin_loans") (result i32)
    (global.get $last_lent))

  (func $end_loans (export "end_loans") (param $outer i32)
    (local $entry i32)
    (loop $next
      (if (i32.ne (global.get $last_lent) (local.get $outer))
        (then
          (local.set $entry (call $handle_address (global.get $last_lent)))
          (global.set $last_lent (i32.load offset=12 (local.get $entry)))
          (i32.store offset=12 (local.get $entry) (i32.const 0))
          (br $next)))))

  (func $begin_borrows (export "begin_borrows")
    (global.set $depth (i32.add (global.get $depth) (i32.const 1))))

  ;; Borrows can rightly remain only if the instance has been re-entered, so the search is rare.
  (func $end_borrows (export "end_borrows")
    (local $handle i32) (local $entry i32)
    (if (global.get $borrows)
      (then
        (local.set $handle (global.get $len))
        (loop $next
          (local.set $entry (call $handle_address (local.get $handle)))
          (if (i32.load (local.get $entry))
            (then
              (if (i32.eq (i32.load offset=8 (local.get $entry)) (global.get $depth))
                (then (call $borrows_remain) (unreachable)))))
          (br_if $next (local.tee $handle (i32.sub (local.get $handle) (i32.const 1)))))))
    (global.set $depth (i32.sub (global.get $depth) (i32.const 1)))))
