/* Flash at address 0, and two banks of RAM. */
MEMORY {
    FLASH (rx) : ORIGIN = 0, LENGTH = 256K
    FAST (rw) : ORIGIN = 0x10000000, LENGTH = 4K
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 32K
}

SECTIONS {
    .text : { *(.text* .rodata*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    .data : { *(.data*) } > RAM AT > FLASH
    .bss : { *(.bss*) } > RAM
    .second_bank (NOLOAD) : { *(.second_bank) } > FAST
}
