/* The exporter's HTTP side. Every connection gets one request, and a fixed time for it. */
#pragma once

#include "client/pmuctl/exporter/collector.h"

#define DEFAULT_LISTEN_ADDRESS "127.0.0.1:9731"

/* address is HOST:PORT, [HOST]:PORT, or for loopback :PORT or PORT. It serves until a signal. */
int server_run(struct collector *collector, const char *address, bool serves_profiles,
               struct error *err);
