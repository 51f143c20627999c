both_arms_end_in_a_copy_of_the_latch:
     0  mov rax, [data]
     7  cmp dword ptr [rax+rdi], 0
     b  je 0x1d
     d  mov dword ptr [rax+rdi], 1
    14  add edi, 4
    17  cmp edi, esi
    19  jne 7
    1b  jmp 0x28
    1d  mov byte ptr [rax+rdi], 2
    21  add edi, 4
    24  cmp edi, esi
    26  jne 7
    28  ret
passers_by_make_room:
     0  push rbx
     1  push rbp
     2  push r12
     4  push r13
     6  push r14
     8  push r15
     a  sub rsp, 0x10
     e  mov rax, [data]
    15  mov edx, [rax+rdi]
    18  mov esi, [rax+rdi+4]
    1c  mov r8d, [rax+rdi+8]
    21  mov r9d, [rax+rdi+0xc]
    26  mov r10d, [rax+rdi+0x10]
    2b  mov r11d, [rax+rdi+0x14]
    30  mov ebx, [rax+rdi+0x18]
    34  mov ebp, [rax+rdi+0x1c]
    38  mov r12d, [rax+rdi+0x20]
    3d  mov r13d, [rax+rdi+0x24]
    42  mov ecx, [rax+rdi+0x28]
    46  mov [rsp], rcx
    4a  mov r14d, [rax+rdi+0x2c]
    4f  mov r15d, [rax+rdi+0x30]
    54  mov [rax+rdi], edx
    57  mov [rax+rdi+4], esi
    5b  mov [rax+rdi+8], r8d
    60  mov [rax+rdi+0xc], r9d
    65  mov [rax+rdi+0x10], r10d
    6a  mov [rax+rdi+0x14], r11d
    6f  mov [rax+rdi+0x18], ebx
    73  mov [rax+rdi+0x1c], ebp
    77  mov [rax+rdi+0x20], r12d
    7c  mov [rax+rdi+0x24], r13d
    81  mov rcx, [rsp]
    85  mov [rax+rdi+0x28], ecx
    89  mov [rax+rdi+0x2c], r14d
    8e  mov [rax+rdi+0x30], r15d
    93  mov ecx, [rax]
    95  test ecx, ecx
    97  jne 0xb0
    99  mov edi, [rax+rdi+0x40]
    9d  test edi, edi
    9f  jne 0x54
    a1  add rsp, 0x10
    a5  pop r15
    a7  pop r14
    a9  pop r13
    ab  pop r12
    ad  pop rbp
    ae  pop rbx
    af  ret
    b0  mov [rsp+8], r15
    b5  nop [rax+rax]
    bd  nop [rax]
    c0  movzx r15d, byte ptr [rax+rcx+4]
    c6  imul r15d, [rax+rcx]
    cb  mov [rax+rcx], r15d
    cf  mov ecx, [rax+rcx+8]
    d3  test ecx, ecx
    d5  jne 0xc0
    d7  mov r15, [rsp+8]
    dc  jmp 0x99
