/* No real chip: the emulator's ports for a server that runs beside shipped firmware. They lie where
 * no maker's code looks, so that its use of a peripheral is a bus fault and never a trigger. */
#include "../board.h"

#define STATUS  REGISTER(0x5ffffff0u)
#define DATA    REGISTER(0x5ffffff4u)
#define TRIGGER REGISTER(0x5ffffff8u)

bool board_start(void) {
    return true;
}

uint8_t board_read(void) {
    while (!STATUS) {
    }
    return (uint8_t)DATA;
}

void board_write(uint8_t byte) {
    DATA = byte;
}

void board_trigger_high(void) {
    TRIGGER = 1;
}

void board_trigger_low(void) {
    TRIGGER = 2;
}
