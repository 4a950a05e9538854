/* The image for an emulated core. It keeps all public and harness functions. machine.py has the same addresses. */
ENTRY(harness_feed)

SECTIONS
{
    .text 0x1000 : {
        KEEP(*(.text.kws_* .text.harness_* .text.unlikely.kws_* .text.unlikely.harness_*))
        *(.text*)
    }
    .rodata : {
        KEEP(*(.rodata.kws_words .srodata.kws_words))
        *(.rodata* .srodata*)
    }
    .bss 0x20000000 : { *(.sbss* .bss*) }
    /DISCARD/ : { *(.ARM.exidx* .ARM.extab* .eh_frame*) }
}
