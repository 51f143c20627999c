allocation:
     0  mov rax, [data]
     7  sub rax, 0x10
     b  mov [data], rax
    12  cmp rax, [data]
    19  jl 0x29
    1b  mov dword ptr [rax], 0x104
    21  mov [rax+4], edi
    24  mov [rax+8], rsi
    28  ret
    29  mov eax, 0x10
    2e  push rax
    2f  call refill
    34  pop rax
    35  jmp 0x1b
null_faults:
     0  mov rax, [rdi+8]
     4  mov eax, [rax+4]
     7  ret
barrier:
     0  test byte ptr [rdi], 2
     3  jne 0xa
     5  mov [rdi+8], rsi
     9  ret
     a  push rdi
     b  call remember
    10  pop rdi
    11  jmp 5
no_barrier_for_null:
     0  mov qword ptr [rdi+8], 0
     8  ret
element:
     0  cmp esi, [rdi+4]
     3  jae 0xb
     5  movsx eax, byte ptr [rdi+rsi+8]
     a  ret
     b  trap "out of bounds array access"
test_of_anything:
     0  xor eax, eax
     2  xor ecx, ecx
     4  blsi rdx, rdi
     9  cmp rdx, 3
     d  jbe 0x11
     f  mov ecx, [rdi]
    11  sub ecx, 0x100
    17  cmp ecx, 0x200
    1d  setb al
    20  ret
