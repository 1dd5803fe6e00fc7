/* The build fills in the board's addresses. The lengths are generous on purpose: the build
 * measures the image afterwards, and so can say by how much it is too large. */
MEMORY {
    FLASH (rx) : ORIGIN = $flash_start, LENGTH = 16M
    RAM (rw) : ORIGIN = $ram_start, LENGTH = 16M
    CCM (rw) : ORIGIN = $ccm_start, LENGTH = 16M
}
ENTRY(lb_reset)
lb_stack_top = $ram_end;

SECTIONS {
    /DISCARD/ : { *(.ARM.exidx* .ARM.extab* .fini_array* .eh_frame) }
    .text : {
        KEEP(*(.vectors))
        *(.text .text.* .rodata .rodata.*)
        *(.lb_start)
        . = ALIGN(4);
        lb_constructors_start = .;
        KEEP(*(.preinit_array))
        KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*)))
        KEEP(*(.init_array))
        lb_constructors_end = .;
    } > FLASH
    /* The linker puts read-only sections with other names here. */

    .ccmram : ALIGN(4) {
        lb_ccm_start = .;
        *(.ccmram .ccmram.* .ccm .ccm.*)
        . = ALIGN(4);
        lb_ccm_end = .;
    } > CCM AT > FLASH
    lb_ccm_image = LOADADDR(.ccmram);

    .data : ALIGN(4) {
        lb_data_start = .;
        *(.data .data.*)
        *(.ramfunc .ramfunc.* .RamFunc .RamFunc.*)
        . = ALIGN(4);
        lb_data_end = .;
    } > RAM AT > FLASH
    lb_data_image = LOADADDR(.data);
    .bss (NOLOAD) : ALIGN(4) {
        lb_bss_start = .;
        *(.bss .bss.* COMMON .noinit .noinit.*)
        . = ALIGN(4);
        lb_bss_end = .;
    } > RAM
    .other_data : ALIGN(4) {
        lb_other_start = .;
        INPUT_SECTION_FLAGS(SHF_ALLOC & SHF_WRITE) *(*)
        . = ALIGN(4);
        lb_other_end = .;
    } > RAM AT > FLASH
    lb_other_image = LOADADDR(.other_data);

    /* The heap and the stack each get half of what is left. */
    lb_heap_start = ALIGN(lb_other_end, 8);
    lb_heap_end = lb_heap_start + (lb_stack_top - lb_heap_start) / 2;
}
