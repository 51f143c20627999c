sum_wraps_under_the_prefix:
     0  mov rax, [data]
     7  lea ecx, [rdi+rsi*4+8]
     b  mov eax, [rax+rcx]
     e  ret
offset_must_not_wrap:
     0  mov rax, [data]
     7  add edi, esi
     9  mov eax, [rax+rdi+8]
     d  ret
offset_cannot_wrap:
     0  mov rax, [data]
     7  movzx ecx, byte ptr [rax+rdi]
     b  shl ecx, 2
     e  mov eax, [rax+rcx+0x400]
    15  ret
far_offset:
     0  mov rax, [data]
     7  mov ecx, 0x80000000
     c  lea rcx, [rdi+rcx]
    10  mov eax, [rax+rcx]
    13  ret
modify_in_place:
     0  mov rax, [data]
     7  add dword ptr [rax+rdi+4], 1
     c  ret
load_stays_before_a_store:
     0  mov rax, [data]
     7  mov ecx, [rax+rdi]
     a  mov dword ptr [rax+rsi], 0
    11  add ecx, esi
    13  mov rax, rcx
    16  ret
short_copy:
     0  mov rax, [data]
     7  vmovups xmm0, [rax+rsi+8]
     d  vmovups xmm1, [rax+rsi]
    12  vmovups [rax+rdi+8], xmm0
    18  vmovups [rax+rdi], xmm1
    1d  ret
