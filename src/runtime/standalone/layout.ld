/* The compiler copies `.text`, `.data` and `.bss` into each executable, and `.collector` into one that allocates. */

/* Not `_start`, which in a debugger should mean the module's. */
ENTRY(wasmelt_start)

SECTIONS {
    /* For the compiler, which applies the relocations. */
    .dynsym : { *(.dynsym) }
    .dynstr : { *(.dynstr) }
    .gnu.hash : { *(.gnu.hash) }
    .rela.dyn : { *(.rela.*) }
    .dynamic : { *(.dynamic) }

    .collector ALIGN(4096) : { *(.collector) }
    .text ALIGN(4096) : { *(.text .text.*) *(.rodata .rodata.*) }
    .data ALIGN(4096) : { *(.data .data.*) *(.got .got.*) }
    .bss : { *(.bss .bss.*) }

    /DISCARD/ : { *(.eh_frame .eh_frame_hdr .gcc_except_table* .note.*) }
}
