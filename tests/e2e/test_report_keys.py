"""What the rows of a report stand for."""

import re

import pytest
from harness.programs import build

SOURCE = r"""
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/mman.h>

void touch(int n)
{
        char *pages = mmap(0, n * 4096L, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        madvise(pages, n * 4096L, MADV_NOHUGEPAGE);
        for (int i = 0; i < n; i++)
                pages[i * 4096L] = 1;
}
void deep(int depth, int n) { depth ? deep(depth - 1, n) : touch(n); }
void *left(void *unused) { touch(50); pthread_setname_np(pthread_self(), "lefty");
                               deep(3, 300); return 0; }
void right(void) { deep(0, 100); }

int main(void)
{
        pthread_t thread;

        pthread_create(&thread, 0, left, 0);
        pthread_join(thread, 0);
        right();
}
"""


def samples(rows):
    return {row["name"]: row["samples"] for row in rows}


@pytest.fixture
def faults(machine, pmuctl):
    program = build(machine, "faults", {"faults.c": SOURCE}, "-O0", "-pthread")
    pmuctl.run("record", "-e", "page-faults", "-c", 1, "--call-graph", "fp", "--",
               "sh", "-c", f"{program}; {program}")


def test_rows_are_of_owners_and_code_at_once(pmuctl, faults):
    def rows(by):
        return pmuctl.json("report", "--by", by)["rows"]

    assert [row["name"] for row in rows("command")].count("faults") == 1
    assert [row["name"] for row in rows("process")].count("faults") == 2
    lefties = [row for row in rows("thread") if row["name"] == "lefty"]
    assert [row["samples"] for row in lefties] == pytest.approx([350, 350], abs=20)
    assert all(row["tid"] != row["pid"] for row in lefties)
    assert samples(rows("comm,sym"))["faults;touch"] == pytest.approx(900, abs=4)
    assert sorted(row["samples"] for row in rows("thread,symbol")
                  if row["frame"]["name"] == "touch") == pytest.approx([100, 100, 350, 350], abs=2)
    assert {row["process"] for row in rows("object,command")
            if "libc" in row["object"]} == {"sh", "faults"}
    assert re.search(r"COMMAND +OBJECT\n.* faults +/.*/faults\n",
                     pmuctl.run("report", "--by", "command,object").stdout)
    assert "both 'line' and 'stack'" in pmuctl.run("report", "--by", "line,stack",
                                                   check=False).stderr


def test_a_symbol_keeps_its_stacks_and_lists_callers_and_callees(pmuctl, faults):
    report = pmuctl.json("report", "--symbol", "deep")
    assert report["samples"] == pytest.approx(800, abs=10)
    assert samples(report["callers"]) == pytest.approx({"left": 600, "right": 200}, abs=10)
    assert samples(report["callees"])["touch"] == pytest.approx(800, abs=10)
    assert samples(pmuctl.json("report", "--symbol", "touch", "--by", "callee")["rows"])[
        "[self]"] == pytest.approx(900, abs=4)
    assert re.search(r"CALLER\n *7\d\.\d+% .* left\n",
                     pmuctl.run("report", "--symbol", "deep").stdout)
    assert "no sampled stack has" in pmuctl.run("report", "--symbol", "dee", check=False).stderr
