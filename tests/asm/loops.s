both_arms_end_in_a_copy_of_the_latch:
     0  cmp dword ptr [rdi+0x10000], 0
     7  je 0x1c
     9  mov dword ptr [rdi+0x10000], 1
    13  add edi, 4
    16  cmp edi, esi
    18  jne 0
    1a  jmp 0x2a
    1c  mov byte ptr [rdi+0x10000], 2
    23  add edi, 4
    26  cmp edi, esi
    28  jne 0
    2a  ret
passers_by_make_room:
     0  push rbx
     1  push rbp
     2  push r12
     4  push r13
     6  push r14
     8  push r15
     a  sub rsp, 8
     e  mov eax, [rdi+0x10000]
    14  mov ecx, [rdi+0x10004]
    1a  mov edx, [rdi+0x10008]
    20  mov esi, [rdi+0x1000c]
    26  mov r8d, [rdi+0x10010]
    2d  mov r9d, [rdi+0x10014]
    34  mov r10d, [rdi+0x10018]
    3b  mov r11d, [rdi+0x1001c]
    42  mov ebx, [rdi+0x10020]
    48  mov ebp, [rdi+0x10024]
    4e  mov r12d, [rdi+0x10028]
    55  mov r13d, [rdi+0x1002c]
    5c  mov r14d, [rdi+0x10030]
    63  mov [rdi+0x10000], eax
    69  mov [rdi+0x10004], ecx
    6f  mov [rdi+0x10008], edx
    75  mov [rdi+0x1000c], esi
    7b  mov [rdi+0x10010], r8d
    82  mov [rdi+0x10014], r9d
    89  mov [rdi+0x10018], r10d
    90  mov [rdi+0x1001c], r11d
    97  mov [rdi+0x10020], ebx
    9d  mov [rdi+0x10024], ebp
    a3  mov [rdi+0x10028], r12d
    aa  mov [rdi+0x1002c], r13d
    b1  mov [rdi+0x10030], r14d
    b8  mov r15d, [0x10000]
    c0  test r15d, r15d
    c3  jne 0xde
    c5  mov edi, [rdi+0x10040]
    cb  test edi, edi
    cd  jne 0x63
    cf  add rsp, 8
    d3  pop r15
    d5  pop r14
    d7  pop r13
    d9  pop r12
    db  pop rbp
    dc  pop rbx
    dd  ret
    de  mov [rsp], r14
    e2  nop [rax+rax]
    ea  nop [rax+rax]
    f2  nop [rax+rax]
    fa  nop [rax+rax]
   100  movzx r14d, byte ptr [r15+0x10004]
   108  imul r14d, [r15+0x10000]
   110  mov [r15+0x10000], r14d
   117  mov r15d, [r15+0x10008]
   11e  test r15d, r15d
   121  jne 0x100
   123  mov r14, [rsp]
   127  jmp 0xc5
