;; The fields that each test of threads starts with. A test adds `$main`, and `$thread`, which takes the argument of
;; its spawn. Addresses below 1024 are for single words, 64 bytes apart where threads race for them.

(import "env" "memory" (memory 64 4096 shared))
(import "wasi" "thread-spawn" (func $spawn (param i32) (result i32)))
(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
(import "wasi_snapshot_preview1" "sched_yield" (func $yield (result i32)))
(import "wasi_snapshot_preview1" "fd_close" (func $fd_close (param i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_renumber" (func $fd_renumber (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_read" (func $fd_read (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "poll_oneoff" (func $poll_oneoff (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "path_filestat_get" (func $path_filestat_get (param i32 i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "path_open" (func $path_open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
(export "memory" (memory 0))

;; The address of the count of threads that have ended, and of the count of arrivals at `$meet`.
(global $ended i32 (i32.const 960))
(global $arrivals i32 (i32.const 964))
;; This thread's id, the arrivals that its next meeting waits for, and the address of 256 bytes of its own.
(global $id (mut i32) (i32.const 0))
(global $meeting (mut i32) (i32.const 0))
(global $own (mut i32) (i32.const 1024))

(func (export "_start") (call $main))

(func (export "wasi_thread_start") (param $id i32) (param $argument i32)
  (global.set $id (local.get $id))
  (global.set $own (i32.add (i32.const 1024) (i32.shl (i32.and (local.get $id) (i32.const 63)) (i32.const 8))))
  (call $thread (local.get $argument))
  (call $raise (global.get $ended)))

(func $assert (param i32) (if (i32.eqz (local.get 0)) (then unreachable)))
(func $equal (param i32 i32) (call $assert (i32.eq (local.get 0) (local.get 1))))

(func $start (param $argument i32) (call $assert (i32.gt_s (call $spawn (local.get $argument)) (i32.const 0))))

;; Adds one to a count.
(func $raise (param $count i32)
  (drop (i32.atomic.rmw.add (local.get $count) (i32.const 1)))
  (drop (memory.atomic.notify (local.get $count) (i32.const -1))))

;; Waits until a count has reached `$least`. It spins at first, so that threads go on at the same moment.
(func $await (param $count i32) (param $least i32) (local $seen i32) (local $spins i32)
  (loop $again
    (local.set $seen (i32.atomic.load (local.get $count)))
    (if (i32.ge_u (local.get $seen) (local.get $least)) (then return))
    (if (i32.gt_u (local.tee $spins (i32.add (local.get $spins) (i32.const 1))) (i32.const 20000))
      (then (drop (memory.atomic.wait32 (local.get $count) (local.get $seen) (i64.const -1)))))
    (br $again)))

(func $join (param $threads i32) (call $await (global.get $ended) (local.get $threads)))

;; Waits until both of two threads have come here as often.
(func $meet
  (global.set $meeting (i32.add (global.get $meeting) (i32.const 2)))
  (call $raise (global.get $arrivals))
  (call $await (global.get $arrivals) (global.get $meeting)))

;; Each of these two moves up to `$len` bytes, and returns how many it moved, or -1.
(func $read (param $fd i32) (param $address i32) (param $len i32) (result i32)
  (i32.store (global.get $own) (local.get $address))
  (i32.store offset=4 (global.get $own) (local.get $len))
  (call $moved (call $fd_read (local.get $fd) (global.get $own) (i32.const 1) (global.get $own))))

(func $write (param $fd i32) (param $address i32) (param $len i32) (result i32)
  (i32.store (global.get $own) (local.get $address))
  (i32.store offset=4 (global.get $own) (local.get $len))
  (call $moved (call $fd_write (local.get $fd) (global.get $own) (i32.const 1) (global.get $own))))

(func $moved (param $error i32) (result i32)
  (select (i32.const -1) (i32.load (global.get $own)) (local.get $error)))

;; Opens for reading the file whose name is one letter, in the first grant.
(func $open (param $letter i32) (result i32)
  (i32.store8 offset=8 (global.get $own) (local.get $letter))
  (call $moved
    (call $path_open (i32.const 3) (i32.const 0) (i32.add (global.get $own) (i32.const 8)) (i32.const 1) (i32.const 0)
      (i64.const 2) (i64.const 0) (i32.const 0) (global.get $own))))
