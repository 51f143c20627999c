memcmp:
     0  movzx eax, byte ptr [rdi+0x10000]
     7  cmp al, [rsi+0x10000]
     d  je 0x76
     f  jmp 0x81
    11  add edi, 0x10
    14  add esi, 0x10
    17  add edx, 0xfffffff0
    1a  lea rax, [rdi+0x10]
    1e  mov rcx, [data]
    25  cmp rax, rcx
    28  ja 0x67
    2a  lea rax, [rsi+0x10]
    2e  mov rcx, [data]
    35  cmp rax, rcx
    38  ja 0x67
    3a  vmovups xmm0, [rsi+0x10000]
    42  vpcmpeqb xmm0, xmm0, [rdi+0x10000]
    4a  vpmovmskb eax, xmm0
    4e  not eax
    50  tzcnt eax, eax
    54  lea ecx, [rdx-1]
    57  cmp ecx, eax
    59  cmovb eax, ecx
    5c  cmp eax, 0x10
    5f  je 0x11
    61  add edi, eax
    63  add esi, eax
    65  sub edx, eax
    67  movzx eax, byte ptr [rdi+0x10000]
    6e  cmp al, [rsi+0x10000]
    74  jne 0x81
    76  add edi, 1
    79  add esi, 1
    7c  add edx, 0xffffffff
    7f  jne 0x1a
    81  mov rax, rdx
    84  ret
