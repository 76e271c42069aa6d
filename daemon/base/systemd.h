/*
 * libsystemd, loaded when it is first needed. It brings five more libraries, which the privileged
 * helper is better without, and which a daemon that systemd has not started never uses.
 */
#pragma once

#include "proto/util.h"

/* Whether the environment has anything that libsystemd would act on. */
bool systemd_is_present(void);
/* NULL without systemd, or without its library. */
void *systemd_find(const char *name);

/* Calls one of its functions. Without systemd that gives 0, as the function would. */
#define SYSTEMD(function, ...)                                                                     \
        ({                                                                                         \
                __typeof__(function) *found_ = systemd_find(#function);                            \
                found_ ? found_(__VA_ARGS__) : systemd_is_present() ? -ELIBACC : 0;                \
        })
