/* The files of page/, which the build embeds. */
#pragma once

extern const char flame_css[], page_css[];
extern const char call_tree_js[], difference_js[], flame_js[], format_js[], heat_js[], page_js[],
        plots_js[], tables_js[], timeline_js[];
