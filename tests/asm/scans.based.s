memcmp:
     0  mov rax, [data]
     7  movzx ecx, byte ptr [rax+rdi]
     b  cmp cl, [rax+rsi]
     e  je 0x6e
    10  jmp 0x79
    12  add edi, 0x10
    15  add esi, 0x10
    18  add edx, 0xfffffff0
    1b  lea rcx, [rdi+0x10]
    1f  mov r8, [data]
    26  cmp rcx, r8
    29  ja 0x65
    2b  lea rcx, [rsi+0x10]
    2f  mov r8, [data]
    36  cmp rcx, r8
    39  ja 0x65
    3b  vmovups xmm0, [rax+rsi]
    40  vpcmpeqb xmm0, xmm0, [rax+rdi]
    45  vpmovmskb ecx, xmm0
    49  not ecx
    4b  tzcnt ecx, ecx
    4f  lea r8d, [rdx-1]
    53  cmp r8d, ecx
    56  cmovb ecx, r8d
    5a  cmp ecx, 0x10
    5d  je 0x12
    5f  add edi, ecx
    61  add esi, ecx
    63  sub edx, ecx
    65  movzx ecx, byte ptr [rax+rdi]
    69  cmp cl, [rax+rsi]
    6c  jne 0x79
    6e  add edi, 1
    71  add esi, 1
    74  add edx, 0xffffffff
    77  jne 0x1b
    79  mov rax, rdx
    7c  ret
