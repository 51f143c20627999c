shifted_word:
     0  xor eax, eax
     2  bt edi, esi
     5  setae al
     8  ret
shifted_one:
     0  xor eax, eax
     2  bt rdi, rsi
     6  setb al
     9  ret
high_bit:
     0  xor eax, eax
     2  bt rdi, 0x28
     7  setae al
     a  ret
