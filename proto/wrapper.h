#pragma once

/* libpmud sets it to $PMUD_SESSION, and pmuctl finds the sessions of its command by it. */
#define WRAPPER_LABEL "pmud.wrapper"
