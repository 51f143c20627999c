likely_arm_falls_through:
     0  mov rax, [data]
     7  test edi, edi
     9  je 0x11
     b  mov dword ptr [rax], 1
    11  mov dword ptr [rax+4], 2
    18  ret
unlikely_arm_goes_out_of_line:
     0  mov rax, [data]
     7  test edi, edi
     9  jne 0x13
     b  mov dword ptr [rax+4], 2
    12  ret
    13  mov dword ptr [rax], 1
    19  jmp 0xb
likely_call_falls_through:
     0  mov rax, [data]
     7  test edi, edi
     9  je 0x28
     b  sub rsp, 8
     f  mov [rsp], rax
    13  call likely_arm_falls_through
    18  mov rax, [rsp]
    1c  mov dword ptr [rax+4], 2
    23  add rsp, 8
    27  ret
    28  mov dword ptr [rax+4], 2
    2f  ret
unlikely_call_goes_out_of_line:
     0  mov rax, [data]
     7  test edi, edi
     9  jne 0x13
     b  mov dword ptr [rax+4], 2
    12  ret
    13  sub rsp, 8
    17  mov [rsp], rax
    1b  call likely_arm_falls_through
    20  mov rax, [rsp]
    24  mov dword ptr [rax+4], 2
    2b  add rsp, 8
    2f  ret
