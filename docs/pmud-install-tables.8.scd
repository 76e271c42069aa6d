pmud-install-tables(8)

# NAME

pmud-install-tables - install the kernel's tables of vendor events and metrics

# SYNOPSIS

*pmud-install-tables* [*--to* _DIR_] [_SOURCE_]

# DESCRIPTION

Copies the x86 and arm64 tables of _tools/perf/pmu-events/arch_ to where
*pmud*(8) reads them, in place of any that are there. pmud then knows the same
events and metrics as that kernel's perf, and needs no restart.

_SOURCE_ is a kernel tree, a tar archive of one, or a linux-source Debian
package. Without it, the newest such package that apt knows is downloaded.

The tables are under the kernel's licence, GPL-2.0.

# OPTIONS

*--to* _DIR_
	Where to put them. The default is _share/pmud/events_ under pmud's prefix.

# SEE ALSO

*pmud*(8), *pmud.conf*(5), *pmuctl*(1)
