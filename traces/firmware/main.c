/* Serves a native target over SimpleSerial 2.1. docs/boards.md lists the commands. */
#define EDLAB_TARGET_HARNESS
#include "board.h"
#include "edlab_target.h"
#include "simpleserial.h"

#include <string.h>

enum { PROTOCOL_VERSION = 1, VERSION_BYTES = 64 };
enum { HAS_CLOCK = 1, HAS_RESEED = 2 };
/* Beside SimpleSerial's own errors, an `e` packet may carry this, or an edlab_status. */
enum { NO_KEY = 0x10, NO_STATUS = 0x11 };
/* The phases between these two are those of <edlab/phase.h>. */
enum { WHOLE_CALL = 0, LAST_PHASE = 3, NO_PHASE = -1 };

extern const uint8_t image_start[], image_end[];

static simpleserial_parser parser;
static bool has_clock, has_key;
static uint8_t public_key[32];
static int chosen_phase = WHOLE_CALL, armed_phase = NO_PHASE;

/* A command's data, after that of the `a` commands just before it. */
static uint8_t input[INPUT_BYTES];
static size_t input_length;

/* The request has been copied out by now, so its frame is free. */
static void send(uint8_t command, const uint8_t *data, size_t length) {
    const size_t size = simpleserial_encode(parser.frame, command, data, length);
    for (size_t i = 0; i < size; i++) {
        board_write(parser.frame[i]);
    }
}

static uint8_t error_of(edlab_status status) {
    switch (status) {
    case EDLAB_OK:
        return SIMPLESERIAL_OK;
    case EDLAB_REJECT:
    case EDLAB_UNSUPPORTED:
    case EDLAB_ERROR:
        return (uint8_t)status;
    }
    return NO_STATUS;
}

/* The library's hook. The linker drops it if the target has none. */
void edlab_phase(int phase, int begin) {
    if (phase != armed_phase) {
        return;
    }
    if (begin) {
        board_trigger_high();
    } else {
        board_trigger_low();
    }
}

/* The CRC-32 of the image as it lies in flash. */
static uint32_t checksum(void) {
    uint32_t crc = UINT32_MAX;
    for (const uint8_t *byte = image_start; byte != image_end; byte++) {
        crc ^= *byte;
        for (int bit = 0; bit < 8; bit++) {
            crc = crc >> 1 ^ (-(crc & 1) & 0xedb88320u);
        }
    }
    return ~crc;
}

static uint8_t identify(void) {
    struct {
        uint8_t protocol, features;
        uint16_t input_bytes;
        uint32_t checksum;
        char version[VERSION_BYTES];
    } reply = {PROTOCOL_VERSION, has_clock ? HAS_CLOCK : 0, INPUT_BYTES, checksum(), ""};
    reply.features |= edlab_target_reseed ? HAS_RESEED : 0;
    const char *version = edlab_target_version ? edlab_target_version() : "";
    for (size_t i = 0; i < VERSION_BYTES && version[i]; i++) {
        reply.version[i] = version[i];
    }
    send('r', (const uint8_t *)&reply, sizeof reply);
    return SIMPLESERIAL_OK;
}

static uint8_t load_key(void) {
    const uint8_t error = error_of(edlab_target_load(public_key, input));
    has_key = !error;
    return error;
}

static uint8_t get_public_key(void) {
    if (!has_key) {
        return NO_KEY;
    }
    send('r', public_key, sizeof public_key);
    return SIMPLESERIAL_OK;
}

static uint8_t reseed(void) {
    return error_of(edlab_target_reseed ? edlab_target_reseed(input) : EDLAB_UNSUPPORTED);
}

static uint8_t choose_phase(void) {
    if (input[0] > LAST_PHASE) {
        return SIMPLESERIAL_BAD_COMMAND;
    }
    chosen_phase = input[0];
    return SIMPLESERIAL_OK;
}

static uint8_t sign(void) {
    if (!has_key) {
        return NO_KEY;
    }
    uint8_t signature[64] = {0};
    armed_phase = chosen_phase;
    if (chosen_phase == WHOLE_CALL) {
        board_trigger_high();
    }
    const edlab_status status = edlab_target_sign(signature, input, input_length);
    board_trigger_low();
    armed_phase = NO_PHASE;
    if (status == EDLAB_OK) {
        send('r', signature, sizeof signature);
    }
    return error_of(status);
}

/* The input is the key's length, the signature's length, the key, the signature and the message. */
static uint8_t verify(void) {
    const size_t key_length = input[0], signature_length = input[1];
    const size_t before_message = 2 + key_length + signature_length;
    if (input_length < before_message) {
        return SIMPLESERIAL_BAD_LENGTH;
    }
    board_trigger_high();
    const edlab_status status =
        edlab_target_verify(input + 2, key_length, input + 2 + key_length, signature_length,
                            input + before_message, input_length - before_message);
    board_trigger_low();
    if (status != EDLAB_OK && status != EDLAB_REJECT) {
        return error_of(status);
    }
    send('r', &(uint8_t){status == EDLAB_OK}, 1);
    return SIMPLESERIAL_OK;
}

static uint8_t append(void) {
    return SIMPLESERIAL_OK;
}

static uint8_t serve(const simpleserial_request *request) {
    static const struct {
        uint8_t command;
        uint16_t shortest, longest;
        uint8_t (*serve)(void);
    } commands[] = {
        {'a', 0, INPUT_BYTES, append}, {'g', 0, 0, get_public_key},   {'i', 0, 0, identify},
        {'l', 32, 32, load_key},       {'n', 32, 32, reseed},         {'s', 0, INPUT_BYTES, sign},
        {'t', 1, 1, choose_phase},     {'v', 2, INPUT_BYTES, verify},
    };
    if (request->length > sizeof input - input_length) {
        return SIMPLESERIAL_BAD_LENGTH;
    }
    memcpy(input + input_length, request->data, request->length);
    input_length += request->length;
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        if (commands[i].command == request->command) {
            const bool fits =
                commands[i].shortest <= input_length && input_length <= commands[i].longest;
            return fits ? commands[i].serve() : SIMPLESERIAL_BAD_LENGTH;
        }
    }
    return SIMPLESERIAL_BAD_COMMAND;
}

int main(void) {
    has_clock = board_start();
    for (;;) {
        simpleserial_request request;
        if (simpleserial_feed(&parser, board_read(), &request)) {
            const uint8_t error = request.error ? request.error : serve(&request);
            if (error || request.command != 'a') {
                input_length = 0;
            }
            send('e', &error, 1);
        }
    }
}
