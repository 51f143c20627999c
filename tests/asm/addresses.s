sum_wraps_under_the_prefix:
     0  mov eax, [edi+esi*4+0x10008]
     8  ret
offset_must_not_wrap:
     0  add edi, esi
     2  mov eax, [rdi+0x10008]
     8  ret
offset_cannot_wrap:
     0  movzx eax, byte ptr [rdi+0x10000]
     7  mov eax, [eax*4+0x10400]
     f  ret
far_offset:
     0  mov eax, 0x80010000
     5  lea rax, [rdi+rax]
     9  mov eax, [rax]
     b  ret
modify_in_place:
     0  add dword ptr [rdi+0x10004], 1
     7  ret
load_stays_before_a_store:
     0  mov eax, [rdi+0x10000]
     6  mov dword ptr [rsi+0x10000], 0
    10  add eax, esi
    12  ret
short_copy:
     0  vmovups xmm0, [rsi+0x10008]
     8  vmovups xmm1, [rsi+0x10000]
    10  vmovups [rdi+0x10008], xmm0
    18  vmovups [rdi+0x10000], xmm1
    20  ret
