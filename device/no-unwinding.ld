/* The standard library comes compiled for unwinding, and with it LLVM writes these tables for every function. */
SECTIONS { /DISCARD/ : { *(.eh_frame) *(.gcc_except_table*) } } INSERT AFTER .text;
