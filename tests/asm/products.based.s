multiply:
     0  mov r9, r8
     3  mov r8, rcx
     6  mov rcx, rdx
     9  mov r10, [data]
    10  mov rax, rsi
    13  mul r8
    16  imul rsi, r9
    1a  imul rcx, r8
    1e  add rsi, rcx
    21  add rdx, rsi
    24  mov [r10+rdi+8], rdx
    29  mov [r10+rdi], rax
    2d  ret
