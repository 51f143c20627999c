maximum_with_zero:
     0  vxorps xmm1, xmm1, xmm1
     4  vmaxss xmm0, xmm1, xmm0
     8  vaddss xmm0, xmm0, [constant 0x0]
    10  ret
minimum_with_a_constant:
     0  vmovups xmm1, [constant 0x3ff00000000000003ff0000000000000]
     8  vminpd xmm0, xmm1, xmm0
     c  vaddpd xmm0, xmm0, [constant 0x80000000000000008000000000000000]
    14  ret
choice_of_zero:
     0  vcmpltsd xmm1, xmm0, xmm1
     5  vpand xmm0, xmm1, xmm0
     9  ret
test_for_nan:
     0  xor eax, eax
     2  vucomiss xmm0, xmm0
     6  cmovnp eax, edi
     9  ret
