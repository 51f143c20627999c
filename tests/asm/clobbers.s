small:
     0  add dword ptr [data], 1
     7  ret
values_stay_across_a_small_callee:
     0  mov rax, rdi
     3  call small
     8  ret
