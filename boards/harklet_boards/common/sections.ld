/* The layout of every image. The build prepends the memory regions FLASH and RAM, and the symbol stack_top. */
SECTIONS
{
    /* Code at the image's start: a second-stage bootloader, or the entry code of a core with no vector table. */
    .boot : { KEEP(*(.boot)) . = ALIGN(256); } > FLASH =0

    .vectors : {
        vector_table = .;
        LONG(stack_top)
        KEEP(*(.vectors.core))
        KEEP(*(.vectors.chip))
        KEEP(*(.image_definition)) /* The RP2350's boot ROM searches the first 4 KB for it. */
    } > FLASH

    .text : { *(.text .text.*) *(.rodata .rodata.* .srodata .srodata.*) } > FLASH

    .data : ALIGN(4) {
        data_start = .;
        *(.data .data.* .sdata .sdata.* .ram_tables)
        . = ALIGN(4);
        data_end = .;
    } > RAM AT > FLASH
    data_image = LOADADDR(.data);

    .bss (NOLOAD) : ALIGN(4) {
        bss_start = .;
        *(.bss .bss.* .sbss .sbss.* COMMON)
        . = ALIGN(4);
        bss_end = .;
    } > RAM

    /DISCARD/ : { *(.ARM.exidx*) *(.ARM.extab*) *(.eh_frame*) }
}
