/* The build fills in the board's addresses. The lengths are generous on purpose: the build
 * measures the image afterwards, and so can say by how much it is too large. */
MEMORY {
    FLASH (rx) : ORIGIN = $flash_start, LENGTH = 16M
    RAM (rw) : ORIGIN = $ram_start, LENGTH = 16M
}
ENTRY(reset)
stack_top = $ram_end;

SECTIONS {
    .text : {
        KEEP(*(.vectors))
        *(.text .text.* .rodata .rodata.*)
        . = ALIGN(4);
    } > FLASH
    .data : ALIGN(4) {
        data_start = .;
        *(.data .data.*)
        . = ALIGN(4);
        data_end = .;
    } > RAM AT > FLASH
    data_image = LOADADDR(.data);
    .bss (NOLOAD) : ALIGN(4) {
        bss_start = .;
        *(.bss .bss.* COMMON)
        . = ALIGN(4);
        bss_end = .;
    } > RAM
    /DISCARD/ : { *(.ARM.exidx* .ARM.extab*) }
}
