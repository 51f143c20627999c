byte_swap:
     0  mov rax, rdi
     3  bswap eax
     5  ret
low_bits:
     0  and esi, 0x1f
     3  bzhi eax, edi, esi
     8  ret
clear_lowest_bit:
     0  blsr eax, edi
     5  ret
divide_by_ten:
     0  mov eax, 0xcccccccd
     5  imul rax, rdi
     9  shr rax, 0x23
     d  ret
compare_bytes:
     0  mov rax, [data]
     7  xor ecx, ecx
     9  cmp dil, [rax+rsi]
     d  sete cl
    10  mov rax, rcx
    13  ret
minimum:
     0  vminsd xmm0, xmm0, xmm1
     4  ret
interleave:
     0  vpunpcklwd xmm0, xmm0, xmm1
     4  ret
