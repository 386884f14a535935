/* The randomness that the target draws from the C library, made repeatable. */
#ifndef EDLAB_DRAWS_H
#define EDLAB_DRAWS_H

#include <stdint.h>

/* Of a `struct stat`: whether it is that of /dev/random or /dev/urandom. */
#define IS_RANDOM_DEVICE(file)                                                                     \
    (S_ISCHR((file).st_mode) && ((file).st_rdev == 0x108 || (file).st_rdev == 0x109))

/* The bytes drawn in this run. */
extern uint64_t edlab_ct_draws;

#endif
