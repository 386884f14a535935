/* Try many values in one run. Each is set in a fork, which is held against the log of a run with
 * none set. It ends as soon as it goes another way. See coincidences.py in edlab/ct/sites. */
#include "native.h"

static trial *own;

_Noreturn static void end_trial(uint32_t parted_at) {
    own->parted_at = parted_at;
    leave(0);
}

const trial *start_trial(uint32_t row) {
    static uint32_t started;
    trace_buffer *buffer = self.buffer;
    trial *trials = (trial *)&buffer->compared[buffer->set_row];
    while (!own && started < buffer->set_value && trials[started].row == row) {
        const uint32_t trouble = buffer->trouble, finished = buffer->finished;
        const uint32_t note_count = buffer->note_count;
        if (runs_aside()) {
            return own = &trials[started];
        }
        buffer->trouble = trouble, buffer->finished = finished, buffer->note_count = note_count;
        started++;
    }
    return NULL;
}

void compare_jump(uint32_t row, event jump) {
    const event *logged = &self.buffer->compared[row];
    if (!own) {
        return;
    }
    if (row > own->last) {
        end_trial(NEVER_PARTED);
    }
    if (logged->instruction != jump.instruction) {
        end_trial(0);
    }
    if (logged->value != jump.value) {
        end_trial((jump.instruction & ~NOT_SHORT) / 2);
    }
    if (row == own->last) { /* The log's last row is a return, which no jump follows. */
        end_trial(NEVER_PARTED);
    }
}

void keep_trial_from_kernel(void) {
    if (own) {
        end_trial(0);
    }
}
