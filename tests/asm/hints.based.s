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
     0  mov rcx, [data]
     7  test edi, edi
     9  je 0x10
     b  call likely_arm_falls_through
    10  mov dword ptr [rcx+4], 2
    17  ret
unlikely_call_goes_out_of_line:
     0  mov rcx, [data]
     7  test edi, edi
     9  jne 0x13
     b  mov dword ptr [rcx+4], 2
    12  ret
    13  call likely_arm_falls_through
    18  jmp 0xb
