;; Lists its directory, stepping back by one entry after each, and then walks from the end to the start.
;; A cookie must lead to the same entry each time.
(module
  (import "wasi_snapshot_preview1" "fd_readdir" (func $fd_readdir (param i32 i32 i32 i64 i32) (result i32)))

  ;; At 0 is the length that was read, and at 8 a buffer, in which an entry starts with the next one's cookie
  ;; and its own inode. From 64 on are 16 bytes for each entry seen: its cookie and its inode.
  (memory (export "memory") 64)

  ;; Reads from a cookie, and returns whether an entry was there.
  (func $read (param $cookie i64) (result i32)
    (if (call $fd_readdir (i32.const 3) (i32.const 8) (i32.const 40) (local.get $cookie) (i32.const 0))
      (then unreachable))
    (i32.ne (i32.load (i32.const 0)) (i32.const 0)))

  (func $read_again (param $record i32)
    (if (i32.eqz (call $read (i64.load (local.get $record))))
      (then unreachable))
    (if (i64.ne (i64.load (i32.const 16)) (i64.load offset=8 (local.get $record)))
      (then unreachable)))

  (func (export "_start") (local $cookie i64) (local $record i32)
    (local.set $record (i32.const 64))
    (loop $forward
      (if (call $read (local.get $cookie))
        (then
          (i64.store (local.get $record) (local.get $cookie))
          (i64.store offset=8 (local.get $record) (i64.load (i32.const 16)))
          (call $read_again (local.get $record))
          (local.set $cookie (i64.load (i32.const 8)))
          (local.set $record (i32.add (local.get $record) (i32.const 16)))
          (br $forward))))
    (loop $backward
      (local.set $record (i32.sub (local.get $record) (i32.const 16)))
      (call $read_again (local.get $record))
      (br_if $backward (i32.gt_u (local.get $record) (i32.const 64))))))
