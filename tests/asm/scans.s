memcmp:
     0  mov rax, rdx
     3  movzx ecx, byte ptr [rdi+0x10000]
     a  cmp cl, [rsi+0x10000]
    10  je 0x79
    12  jmp 0x84
    14  add edi, 0x10
    17  add esi, 0x10
    1a  add eax, 0xfffffff0
    1d  lea rcx, [rdi+0x10]
    21  mov rdx, [data]
    28  cmp rcx, rdx
    2b  ja 0x6a
    2d  lea rcx, [rsi+0x10]
    31  mov rdx, [data]
    38  cmp rcx, rdx
    3b  ja 0x6a
    3d  vmovups xmm0, [rsi+0x10000]
    45  vpcmpeqb xmm0, xmm0, [rdi+0x10000]
    4d  vpmovmskb ecx, xmm0
    51  not ecx
    53  tzcnt ecx, ecx
    57  lea edx, [rax-1]
    5a  cmp edx, ecx
    5c  cmovb ecx, edx
    5f  cmp ecx, 0x10
    62  je 0x14
    64  add edi, ecx
    66  add esi, ecx
    68  sub eax, ecx
    6a  movzx ecx, byte ptr [rdi+0x10000]
    71  cmp cl, [rsi+0x10000]
    77  jne 0x84
    79  add edi, 1
    7c  add esi, 1
    7f  add eax, 0xffffffff
    82  jne 0x1d
    84  ret
