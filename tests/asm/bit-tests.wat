(module
  (func $shifted_word (param i32 i32) (result i32)
    (i32.eqz (i32.and (i32.shr_s (local.get 0) (local.get 1)) (i32.const 1))))
  (func $shifted_one (param i64 i64) (result i32)
    (i64.ne (i64.and (i64.shl (i64.const 1) (local.get 1)) (local.get 0)) (i64.const 0)))
  (func $high_bit (param i64) (result i32)
    (i64.eqz (i64.and (local.get 0) (i64.const 0x10000000000)))))
