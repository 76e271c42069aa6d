"""The manual says what the product does."""

import os
import re

import pytest

from harness import SOURCE_ROOT
from harness.machine import User

DOCS = SOURCE_ROOT / "docs"
PAGES = [SOURCE_ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
MEMBER = User(61_001, [61_002])
OPERATOR = User(61_003, [61_004])


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.root
def test_the_tutorial_runs_as_written_with_the_rights_that_it_asks_for(machine, make_daemon):
    tutorial = (DOCS / "tutorial.md").read_text()
    access = "[access]\nusers = @61002\noperators = @61004\n"
    daemon = make_daemon(access + blocks(tutorial, "ini")[0]).start()
    environment = {"PATH": f"{machine.pmuctl.parent}:/usr/bin:/bin", "PMUD_SOCKET": daemon.socket}

    for part, user in zip(tutorial.split("you need to be in `pmu-admin`"), (MEMBER, OPERATOR),
                          strict=True):
        for script in blocks(part, "sh"):
            machine.run(f"cd {machine.directory}\n{script}", user, environment)

    assert "sort" in machine.read(machine.directory / "flame.svg")
    assert "page-faults" in machine.read(machine.directory / "afternoon.csv")
    assert "cpus_utilized" in daemon.pmuctl.under(OPERATOR).run("show", "machine").stdout
    assert daemon.pmuctl.under(MEMBER).run("show", "machine", check=False).status == 1


def test_troubleshooting_quotes_messages_that_exist():
    sources = [path.read_text() for folder in ("daemon", "client")
               for path in (SOURCE_ROOT / folder).rglob("*.c")]
    strings = re.sub(r'"\s+"', "", "".join(sources))
    rows = re.findall(r"^\| (`.*?`) \|", (DOCS / "troubleshooting.md").read_text(), re.M)
    pieces = [piece.strip() for row in rows for quote in re.findall(r"`(.*?)`", row)
              for piece in quote.split("…")]
    assert len(pieces) > 20
    assert [piece for piece in pieces if piece not in strings] == []


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


BENCH = """
#include <stdlib.h>
__attribute__((noinline)) void fill(volatile char *p)
{ for (long i = 0; i < N * 512; i++) p[i * 8] = 1; }
int main(void) { fill(calloc(N, 4096)); return 0; }
"""


@pytest.mark.plain
def test_the_ci_recipes_catch_a_regression_with_no_service(machine):
    project = machine.directory / "project"
    paranoid = int(machine.read("/proc/sys/kernel/perf_event_paranoid"))
    user = MEMBER if os.geteuid() == 0 and paranoid <= 2 else None
    environment = {"PATH": f"{machine.pmuctl.parent}:/usr/bin:/bin", "PMUD_SOCKET": "/nowhere",
                   "HOME": project, "XDG_STATE_HOME": project / "state"}

    def run(script):
        return machine.run(f"mkdir -p {project}; cd {project}\n{script}", user, environment,
                           check=False).status

    def commit(n_pages):
        assert run(f"""printf '#define N {n_pages}%s' '{BENCH}' >bench.c; rm -f bench; git init -q
            git add bench.c; git -c user.name=a -c user.email=a@localhost commit -qm change""") == 0

    in_one_job, across_jobs = blocks((DOCS / "comparing.md").read_text(), "sh")
    commit(300)
    assert run(across_jobs + "cp new.pmud main.pmud") == 0
    commit(3000)
    assert run(across_jobs) == 1
    assert "| page-faults:u | +5% | failed" in machine.read(project / "comment.md")

    assert run("set -- HEAD~\n" + in_one_job) == 1
    comment = machine.read(project / "comment.md")
    assert "| task-clock:u | +3% | failed" in comment and "| fill |" in comment
    assert "fill" in machine.read(project / "change.svg")
