loads_first:
     0  mov rax, [data]
     7  vmovss xmm1, [rax+rdi+0x3c]
     d  vsubss xmm0, xmm1, xmm0
    11  vmovss xmm1, [rax+rdi+0x38]
    17  vsubss xmm0, xmm1, xmm0
    1b  vmovss xmm1, [rax+rdi+0x34]
    21  vsubss xmm0, xmm1, xmm0
    25  vmovss xmm1, [rax+rdi+0x30]
    2b  vsubss xmm0, xmm1, xmm0
    2f  vmovss xmm1, [rax+rdi+0x2c]
    35  vsubss xmm0, xmm1, xmm0
    39  vmovss xmm1, [rax+rdi+0x28]
    3f  vsubss xmm0, xmm1, xmm0
    43  vmovss xmm1, [rax+rdi+0x24]
    49  vsubss xmm0, xmm1, xmm0
    4d  vmovss xmm1, [rax+rdi+0x20]
    53  vsubss xmm0, xmm1, xmm0
    57  vmovss xmm1, [rax+rdi+0x1c]
    5d  vsubss xmm0, xmm1, xmm0
    61  vmovss xmm1, [rax+rdi+0x18]
    67  vsubss xmm0, xmm1, xmm0
    6b  vmovss xmm1, [rax+rdi+0x14]
    71  vsubss xmm0, xmm1, xmm0
    75  vmovss xmm1, [rax+rdi+0x10]
    7b  vsubss xmm0, xmm1, xmm0
    7f  vmovss xmm1, [rax+rdi+0xc]
    85  vsubss xmm0, xmm1, xmm0
    89  vmovss xmm1, [rax+rdi+8]
    8f  vsubss xmm0, xmm1, xmm0
    93  vmovss xmm1, [rax+rdi+4]
    99  vsubss xmm0, xmm1, xmm0
    9d  vmovss xmm1, [rax+rdi]
    a2  vsubss xmm0, xmm1, xmm0
    a6  ret
