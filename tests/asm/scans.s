memcmp:
     0  jmp 0x58
     2  add edi, 0x10
     5  add esi, 0x10
     8  add edx, 0xfffffff0
     b  lea rax, [rdi+0x10]
     f  mov rcx, [data]
    16  cmp rax, rcx
    19  ja 0x58
    1b  lea rax, [rsi+0x10]
    1f  mov rcx, [data]
    26  cmp rax, rcx
    29  ja 0x58
    2b  vmovups xmm0, [rsi+0x10000]
    33  vpcmpeqb xmm0, xmm0, [rdi+0x10000]
    3b  vpmovmskb eax, xmm0
    3f  not eax
    41  tzcnt eax, eax
    45  lea ecx, [rdx-1]
    48  cmp ecx, eax
    4a  cmovb eax, ecx
    4d  cmp eax, 0x10
    50  je 2
    52  add edi, eax
    54  add esi, eax
    56  sub edx, eax
    58  movzx eax, byte ptr [rdi+0x10000]
    5f  cmp al, [rsi+0x10000]
    65  jne 0x72
    67  add edi, 1
    6a  add esi, 1
    6d  add edx, 0xffffffff
    70  jne 0xb
    72  mov rax, rdx
    75  ret
