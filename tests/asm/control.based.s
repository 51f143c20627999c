count_down:
     0  mov rax, [data]
     7  mov byte ptr [rax+rdi], 0
     b  add edi, 0xffffffff
     e  jne 7
    10  xor eax, eax
    12  ret
early_return_has_no_frame:
     0  test edi, edi
     2  jne 8
     4  mov rax, rsi
     7  ret
     8  sub rsp, 8
     c  mov [rsp], rsi
    10  call work
    15  mov rdi, rax
    18  call work
    1d  add eax, [rsp]
    20  add rsp, 8
    24  ret
indirect_call_checks_only_its_index:
     0  mov rax, rsi
     3  cmp eax, 2
     6  jae 0x14
     8  lea r11, [data]
     f  call qword ptr [r11+rax*8]
    13  ret
    14  trap "undefined element"
few_cases_are_compared:
     0  test edi, edi
     2  jne 0xa
     4  mov eax, 0xa
     9  ret
     a  cmp edi, 2
     d  jne 0x15
     f  mov eax, 0x14
    14  ret
    15  mov eax, 0x1e
    1a  ret
covered_table_needs_no_test:
     0  and edi, 7
     3  lea rax, [jump table]
     a  jmp qword ptr [rax+rdi*8]
     d  mov eax, 1
    12  ret
    13  mov eax, 2
    18  ret
    19  mov eax, 3
    1e  ret
    1f  mov eax, 4
    24  ret
    25  mov eax, 5
    2a  ret
tail_call_is_a_jump:
     0  jmp count_down
try_table_costs_no_instruction:
     0  push rbx
     1  push rbp
     2  push r12
     4  push r13
     6  push r14
     8  push r15
     a  call work
     f  pop r15
    11  pop r14
    13  pop r13
    15  pop r12
    17  pop rbp
    18  pop rbx
    19  ret
    1a  mov rax, [data]
    21  mov eax, [rax]
    23  jmp 0xf
