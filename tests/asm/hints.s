likely_arm_falls_through:
     0  test edi, edi
     2  je 0xf
     4  mov dword ptr [0x10000], 1
     f  mov dword ptr [0x10004], 2
    1a  ret
unlikely_arm_goes_out_of_line:
     0  test edi, edi
     2  jne 0x10
     4  mov dword ptr [0x10004], 2
     f  ret
    10  mov dword ptr [0x10000], 1
    1b  jmp 4
likely_call_falls_through:
     0  test edi, edi
     2  je 9
     4  call likely_arm_falls_through
     9  mov dword ptr [0x10004], 2
    14  ret
unlikely_call_goes_out_of_line:
     0  test edi, edi
     2  jne 0x10
     4  mov dword ptr [0x10004], 2
     f  ret
    10  call likely_arm_falls_through
    15  jmp 4
