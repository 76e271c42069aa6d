/* What pmuctl knows of a session file. pmud writes and reads the rest. */
#pragma once

/* A transfer as text damages its end, and so is noticed at once. */
#define SESSION_FILE_MAGIC "pmud session\r\n\x1a\n"
