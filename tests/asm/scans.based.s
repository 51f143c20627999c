memcmp:
     0  mov rax, rdx
     3  mov rcx, [data]
     a  movzx edx, byte ptr [rcx+rdi]
     e  cmp dl, [rcx+rsi]
    11  je 0x71
    13  jmp 0x7c
    15  add edi, 0x10
    18  add esi, 0x10
    1b  add eax, 0xfffffff0
    1e  lea rdx, [rdi+0x10]
    22  mov r8, [data]
    29  cmp rdx, r8
    2c  ja 0x68
    2e  lea rdx, [rsi+0x10]
    32  mov r8, [data]
    39  cmp rdx, r8
    3c  ja 0x68
    3e  vmovups xmm0, [rcx+rsi]
    43  vpcmpeqb xmm0, xmm0, [rcx+rdi]
    48  vpmovmskb edx, xmm0
    4c  not edx
    4e  tzcnt edx, edx
    52  lea r8d, [rax-1]
    56  cmp r8d, edx
    59  cmovb edx, r8d
    5d  cmp edx, 0x10
    60  je 0x15
    62  add edi, edx
    64  add esi, edx
    66  sub eax, edx
    68  movzx edx, byte ptr [rcx+rdi]
    6c  cmp dl, [rcx+rsi]
    6f  jne 0x7c
    71  add edi, 1
    74  add esi, 1
    77  add eax, 0xffffffff
    7a  jne 0x1e
    7c  ret
