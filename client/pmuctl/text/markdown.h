/* Markdown as GitHub and GitLab read it. Any text may go in, and stays text. */
#pragma once

#include "client/pmuctl/text/table.h"

/* Writes printable text, with whatever could be taken for markup escaped. */
void markdown_write(FILE *out, const char *text);

/* As table_print_section(), but the table keeps its rows. */
void markdown_print_table(const struct table *table, FILE *out);
