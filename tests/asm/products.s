multiply:
     0  mov r9, r8
     3  mov r8, rcx
     6  mov rcx, rdx
     9  mov rax, rsi
     c  mul r8
     f  imul rsi, r9
    13  imul rcx, r8
    17  add rsi, rcx
    1a  add rdx, rsi
    1d  mov [rdi+0x10008], rdx
    24  mov [rdi+0x10000], rax
    2b  ret
