/*
 * A description of the machine's PMUs for a bug report, from which the tests can simulate it.
 * Only what is listed in report.c gets in, so that nothing tells whose machine it is.
 */
#pragma once

#include "client/pmuctl/doctor/findings.h"
#include "proto/error.h"

int report_save(const char *path, const struct rpc_properties *properties,
                const struct findings *findings, struct error *err);
