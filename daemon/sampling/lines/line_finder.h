/*
 * Finds the files, lines and inlined functions of one recording's code. That can take seconds, so
 * it has a thread and a child of its own. One thread asks, and is never held up; another works.
 */
#pragma once

#include "daemon/sampling/symbols/namer.h"

struct line_finder;

/* The output is called by the thread that works. NULL without memory. */
struct line_finder *line_finder_new(struct priv *priv, namer_output *output, void *context);
/* By the thread that has worked, if any has. */
void line_finder_free(struct line_finder *finder);

/* The namer's way to ask. */
namer_lines_wanted line_finder_ask;

/* Answers what has been asked, and lets go of the files that have not been needed lately. */
void line_finder_work(struct line_finder *finder);
/* Any thread may call it. What is not done a few seconds from now is given up. */
void line_finder_hurry(struct line_finder *finder);
