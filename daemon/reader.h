/* A pmud for pmuctl alone, which answers questions about one session file. */
#pragma once

#include "proto/error.h"

/* Gives up all capabilities, reads the file from stdin, and serves a temporary store made of it. */
int reader_serve(const char *socket, struct error *err);
