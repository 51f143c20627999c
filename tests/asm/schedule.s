loads_first:
     0  vmovss xmm1, [rdi+0x1003c]
     8  vsubss xmm0, xmm1, xmm0
     c  vmovss xmm1, [rdi+0x10038]
    14  vsubss xmm0, xmm1, xmm0
    18  vmovss xmm1, [rdi+0x10034]
    20  vsubss xmm0, xmm1, xmm0
    24  vmovss xmm1, [rdi+0x10030]
    2c  vsubss xmm0, xmm1, xmm0
    30  vmovss xmm1, [rdi+0x1002c]
    38  vsubss xmm0, xmm1, xmm0
    3c  vmovss xmm1, [rdi+0x10028]
    44  vsubss xmm0, xmm1, xmm0
    48  vmovss xmm1, [rdi+0x10024]
    50  vsubss xmm0, xmm1, xmm0
    54  vmovss xmm1, [rdi+0x10020]
    5c  vsubss xmm0, xmm1, xmm0
    60  vmovss xmm1, [rdi+0x1001c]
    68  vsubss xmm0, xmm1, xmm0
    6c  vmovss xmm1, [rdi+0x10018]
    74  vsubss xmm0, xmm1, xmm0
    78  vmovss xmm1, [rdi+0x10014]
    80  vsubss xmm0, xmm1, xmm0
    84  vmovss xmm1, [rdi+0x10010]
    8c  vsubss xmm0, xmm1, xmm0
    90  vmovss xmm1, [rdi+0x1000c]
    98  vsubss xmm0, xmm1, xmm0
    9c  vmovss xmm1, [rdi+0x10008]
    a4  vsubss xmm0, xmm1, xmm0
    a8  vmovss xmm1, [rdi+0x10004]
    b0  vsubss xmm0, xmm1, xmm0
    b4  vmovss xmm1, [rdi+0x10000]
    bc  vsubss xmm0, xmm1, xmm0
    c0  ret
