/* What subscribers are sent. */
#pragma once

#include "daemon/session/client.h"

/* Its context is a struct connection. */
extern const struct listener notifications;
