/* From reset to main, and the little that newlib asks of a system. No interrupt is ever enabled. */
#include <stddef.h>
#include <stdint.h>

typedef void (*handler)(void);

/* From firmware.ld. */
extern uint32_t stack_top[], data_start[], data_end[], bss_start[], bss_end[];
extern const uint32_t data_image[];
extern const handler constructors_start[], constructors_end[];

int main(void);

/* The lab sees silence, and resets the chip. */
static _Noreturn void halt(void) {
    for (;;) {
    }
}

_Noreturn void firmware_reset(void) {
#ifdef __ARM_FP
    *(volatile uint32_t *)0xe000ed88 |= 0xfu << 20; /* CPACR: the floating-point unit is off. */
    __asm__ volatile("dsb\n\tisb" ::: "memory");
#endif
    const uint32_t *initial = data_image;
    for (volatile uint32_t *word = data_start; word != data_end; word++) {
        *word = *initial++;
    }
    for (volatile uint32_t *word = bss_start; word != bss_end; word++) {
        *word = 0;
    }
    for (const handler *constructor = constructors_start; constructor != constructors_end;
         constructor++) {
        (*constructor)();
    }
    main();
    halt();
}

/* Every other fault is disabled, and so becomes a hard fault. */
__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    handler reset, non_maskable_interrupt, hard_fault;
} vectors = {stack_top, firmware_reset, halt, halt};

/* The linker drops the heap unless the target calls malloc. */
void *_sbrk(ptrdiff_t increment) {
    static _Alignas(8) uint8_t heap[HEAP_BYTES];
    static ptrdiff_t used;
    if (increment > HEAP_BYTES - used || increment < -used) {
        return (void *)-1;
    }
    used += increment;
    return heap + used - increment;
}

/* For abort and assert. An undefined instruction ends an emulation at once. */
_Noreturn void _exit(int status) {
    (void)status;
    __builtin_trap();
}
