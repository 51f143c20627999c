;; A bytecode interpreter in which each handler ends in a tail call of the next. It runs a program that
;; counts the Collatz steps from every number up to 150,000.
;;
;; The machine has an accumulator, $a. An instruction is two bytes: the index of its handler, and an operand
;; that is a constant or the address of a variable or of an instruction.
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)

  (type $handler (func (param i32 i64) (result i64)))
  (table funcref (elem $halt $const $load $store $add $sub $and $shr $jump $jump_if_zero))

  ;; The variables are `start` at 0x00, `n` at 0x08, `steps` at 0x10 and `one` at 0x18.
  (data (i32.const 0x40)
    "\01\01" "\03\18"                             ;; 0x40        one = 1
    "\02\00" "\03\08"                             ;; 0x44 outer: n = start
    "\02\08" "\05\18" "\09\6e"                    ;; 0x48 step:  if n == 1 goto next
    "\02\10" "\04\18" "\03\10"                    ;; 0x4e        steps += 1
    "\02\08" "\06\18" "\09\66"                    ;; 0x54        if n & 1 == 0 goto even
    "\02\08" "\04\08" "\04\08" "\04\18" "\03\08"  ;; 0x5a        n = 3 * n + 1
    "\08\48"                                      ;; 0x64        goto step
    "\02\08" "\07\18" "\03\08"                    ;; 0x66 even:  n >>= 1
    "\08\48"                                      ;; 0x6c        goto step
    "\02\00" "\05\18" "\03\00" "\09\78"           ;; 0x6e next:  start -= 1; if start == 0 goto done
    "\08\44"                                      ;; 0x76        goto outer
    "\02\10" "\00\00"                             ;; 0x78 done:  return steps
  )

  (func $halt (type $handler) (param $pc i32) (param $a i64) (result i64)
    (local.get $a))

  (func $const (type $handler) (param $pc i32) (param $a i64) (result i64)
    (return_call_indirect (type $handler)
      (i32.add (local.get $pc) (i32.const 2))
      (i64.load8_u offset=1 (local.get $pc))
      (i32.load8_u offset=2 (local.get $pc))))

  (func $load (type $handler) (param $pc i32) (param $a i64) (result i64)
    (return_call_indirect (type $handler)
      (i32.add (local.get $pc) (i32.const 2))
      (i64.load (i32.load8_u offset=1 (local.get $pc)))
      (i32.load8_u offset=2 (local.get $pc))))

  (func $store (type $handler) (param $pc i32) (param $a i64) (result i64)
    (i64.store (i32.load8_u offset=1 (local.get $pc)) (local.get $a))
    (return_call_indirect (type $handler)
      (i32.add (local.get $pc) (i32.const 2))
      (local.get $a)
      (i32.load8_u offset=2 (local.get $pc))))

  (func $add (type $handler) (param $pc i32) (param $a i64) (result i64)
    (return_call_indirect (type $handler)
      (i32.add (local.get $pc) (i32.const 2))
      (i64.add (local.get $a) (i64.load (i32.load8_u offset=1 (local.get $pc))))
      (i32.load8_u offset=2 (local.get $pc))))

  (func $sub (type $handler) (param $pc i32) (param $a i64) (result i64)
    (return_call_indirect (type $handler)
      (i32.add (local.get $pc) (i32.const 2))
      (i64.sub (local.get $a) (i64.load (i32.load8_u offset=1 (local.get $pc))))
      (i32.load8_u offset=2 (local.get $pc))))

  (func $and (type $handler) (param $pc i32) (param $a i64) (result i64)
    (return_call_indirect (type $handler)
      (i32.add (local.get $pc) (i32.const 2))
      (i64.and (local.get $a) (i64.load (i32.load8_u offset=1 (local.get $pc))))
      (i32.load8_u offset=2 (local.get $pc))))

  (func $shr (type $handler) (param $pc i32) (param $a i64) (result i64)
    (return_call_indirect (type $handler)
      (i32.add (local.get $pc) (i32.const 2))
      (i64.shr_u (local.get $a) (i64.load (i32.load8_u offset=1 (local.get $pc))))
      (i32.load8_u offset=2 (local.get $pc))))

  (func $jump (type $handler) (param $pc i32) (param $a i64) (result i64)
    (return_call_indirect (type $handler)
      (local.tee $pc (i32.load8_u offset=1 (local.get $pc)))
      (local.get $a)
      (i32.load8_u (local.get $pc))))

  (func $jump_if_zero (type $handler) (param $pc i32) (param $a i64) (result i64)
    (if (i64.eqz (local.get $a)) (then (return_call $jump (local.get $pc) (local.get $a))))
    (return_call_indirect (type $handler)
      (i32.add (local.get $pc) (i32.const 2))
      (local.get $a)
      (i32.load8_u offset=2 (local.get $pc))))

  (func (export "_start")
    (i64.store (i32.const 0x00) (i64.const 150_000))
    (call $print
      (call_indirect (type $handler) (i32.const 0x40) (i64.const 0) (i32.load8_u (i32.const 0x40)))))

  ;; Prints a number in decimal. The digits end at 1024, and the vector that describes them follows.
  (func $print (param $number i64)
    (local $at i32)
    (i32.store8 (local.tee $at (i32.const 1023)) (i32.const 0x0a))
    (loop $digit
      (i64.store8 (local.tee $at (i32.sub (local.get $at) (i32.const 1)))
        (i64.add (i64.const 0x30) (i64.rem_u (local.get $number) (i64.const 10))))
      (br_if $digit
        (i64.ne (local.tee $number (i64.div_u (local.get $number) (i64.const 10))) (i64.const 0))))
    (i32.store (i32.const 1024) (local.get $at))
    (i32.store (i32.const 1028) (i32.sub (i32.const 1024) (local.get $at)))
    (drop (call $fd_write (i32.const 1) (i32.const 1024) (i32.const 1) (i32.const 1032))))
)
