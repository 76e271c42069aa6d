"""The shared library that pmuctl is a client of, as another program sees it."""

import re
from pathlib import Path

import pytest

HEADER = Path(__file__).parents[2] / "client/lib/pmud.h"
PROGRAM = r"""
#include <pmud.h>
#include <stdio.h>

int main(void)
{
        struct pmud_connection *connection;
        struct pmud_message *reply;

        if (pmud_connect(&connection, NULL, 10000, NULL) < 0 ||
            pmud_call(connection, "pmu.properties", NULL, PMUD_FOREVER, &reply, NULL) < 0)
                return 1;
        return puts(pmud_message_json(reply)) < 0;
}
"""

pytestmark = pytest.mark.plain


def test_it_exports_just_what_its_header_declares(machine, build):
    library = build / "client/lib/libpmud.so.0"
    symbols = machine.run(["nm", "-D", "--defined-only", library]).stdout
    declared = re.findall(r"^(?!static|typedef)\w.*\b(pmud_\w+)\(", HEADER.read_text(), re.M)
    assert set(re.findall(r" T (\w+)@@PMUD_", symbols)) == set(declared)
    assert re.search(r"SONAME +libpmud\.so\.0\n", machine.run(["objdump", "-p", library]).stdout)


@pytest.mark.parametrize("compiler", [["cc", "-xc", "-std=c99"], ["c++", "-xc++", "-std=c++11"]])
def test_a_program_in_c_or_cpp_calls_the_daemon(machine, build, daemon, compiler):
    directory = build / "client/lib"
    machine.run([*compiler, "-Wall", "-Wextra", "-pedantic", "-Werror", "-I", HEADER.parent, "-",
                 "-o", "program", "-L", directory, "-lpmud"], input=PROGRAM)
    env = {"LD_LIBRARY_PATH": directory, "PMUD_SOCKET": daemon.socket}
    assert machine.run(["./program"], env=env).json()["role"] == "operator"
