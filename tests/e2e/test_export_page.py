"""The HTML page and the flame graph, in Chromium."""

import itertools
import os
import re
import shutil
import time

import pytest
from harness.daemon import Pmuctl
from harness.stand_in import SECOND, Run, StandIn
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.select import Select

DAY_S = 86400
ROW_HEIGHT = 19
FOUND = [0xd5, 0x8c, 0xff, 0xff]
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--window-size=1280,1600"]


class Page:
    def __init__(self, driver):
        self.driver = driver

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)",
            selector)

    def pointer_at(self, selector, x, y=0.5, actions=None):
        """x and y are fractions of the element."""
        element = self.find(selector)
        actions = actions or webdriver.ActionChains(self.driver, duration=0)
        return actions.move_to_element_with_offset(
            element, (x - 0.5) * element.size["width"], (y - 0.5) * element.size["height"])

    def read_out(self, selector, x, y=0.5):
        self.pointer_at(selector, x, y).perform()
        return self.find("#tooltip").text

    def is_filled(self, name, x, y):
        """Whether a plot covers that point. y runs from its bottom."""
        return self.driver.execute_script("""
            const [plot, x, y] = arguments, { width, height } = plot.getBoundingClientRect();
            return plot.querySelector('.fill').isPointInFill({ x: x * width, y: (1 - y) * height });
        """, self.find(f"[data-name='{name}'] svg"), x, y)

    def heat_at(self, x, y):
        """Red, green, blue and alpha."""
        return self.driver.execute_script("""
            const [canvas, x, y] = arguments, context = canvas.getContext('2d');
            return [...context.getImageData(x * canvas.width, y * canvas.height, 1, 1).data];
        """, self.find("#heat canvas"), x, y)

    def rows(self, selector):
        return self.driver.execute_script("""return [...document.querySelectorAll(arguments[0])]
            .map(row => [...row.cells].map(cell => cell.textContent))""", f"{selector} tbody tr")

    def press(self, *keys):
        webdriver.ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def type_in(self, selector, *keys):
        """An element's own send_keys() does not focus it in an SVG document."""
        self.driver.execute_script("arguments[0].focus()", self.find(selector))
        self.press(*keys)

    def box(self, selector):
        return self.driver.execute_script(
            "return arguments[0].getBoundingClientRect().toJSON()", self.find(selector))

    def frame_said(self):
        return self.texts("#flame .details *")

    def point_at_frame(self, x, row):
        """x is a fraction of the graph."""
        self.pointer_at("#flame canvas", x,
                        (row + 0.5) * ROW_HEIGHT / self.box("#flame canvas")["height"]).perform()
        return self.frame_said()

    def flame_row(self, row, y=16):
        """The pixels along a row that is in view; by default, below its text."""
        data = self.driver.execute_script("""
            const [canvas, y] = arguments;
            return [...canvas.getContext('2d').getImageData(0, y, canvas.width, 1).data];
        """, self.find("#flame canvas"), row * ROW_HEIGHT + y)
        return [data[i:i + 4] for i in range(0, len(data), 4)]

    def search(self, text):
        self.type_in("#flame [type=search]", Keys.ESCAPE, text)
        return self.texts("#flame output")[0]

    def set_theme(self, theme):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": theme}]})


@pytest.fixture(scope="module")
def driver():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as made:
        made.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Kolkata"})
        yield made


@pytest.fixture
def view(driver, machine):
    """Exports `last` and opens it. An error, or a load that the page forbids, fails the test."""
    def open_export(pmuctl, *options, name="page.html", theme="light", width=0):
        page = Page(driver)
        pmuctl.run("export", "last", "-o", machine.directory / name, *options)
        page.set_theme(theme)
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": width * 2, "deviceScaleFactor": 0, "mobile": False})
        driver.get((machine.directory / name).as_uri())
        return page

    yield open_export
    assert [entry for entry in driver.get_log("browser") if entry["level"] == "SEVERE"] == []


@pytest.fixture
def view_run(view, machine):
    """The same for a simulated run. It also gives what the daemon was asked."""
    def open_run(run, *options, **how):
        path = machine.directory / "stand-in"
        with StandIn(path, run) as server:
            page = view(Pmuctl(machine, path), *options, **how)
        path.unlink()
        return page, server.requests

    return open_run


def length_ns(interval):
    return interval["time_ns"] - interval["from_ns"]


def rate(interval):
    return interval["events"][0]["count"] / length_ns(interval)


@pytest.mark.punctual(stall_ms=15)
def test_a_burst_of_load_stands_out_in_its_plot(view, pmuctl, rpc, workloads):
    workload = workloads.waiting(workloads.touch_pages(50_000))
    session = rpc.begin(events=["page-faults", "task-clock"], metrics=["cpus_utilized"],
                        target={"pid": workload.pid}, interval_ms=20)
    time.sleep(0.2)
    rpc.call("session.mark", session=session, label="before")
    workload.work()
    rpc.call("session.mark", session=session, label="burst")
    time.sleep(0.2)
    result = rpc.stop(session)
    intervals = rpc.series(session)
    # A short interval is hard to point at, but may set the scale.
    peak = max((each for each in intervals if length_ns(each) > 10**7), key=rate)
    height = rate(peak) / max(map(rate, intervals))
    at_peak = (peak["from_ns"] + peak["time_ns"]) / 2 / result["elapsed_ns"]

    page = view(pmuctl)
    assert page.texts(".lane h3") == ["page-faults", "task-clock", "cpus_utilized"]
    assert page.is_filled("page-faults", at_peak, height / 2)
    assert not any(page.is_filled("page-faults", x, 0.05) for x in (0.01, 0.99))
    said = page.read_out("[data-name=page-faults] .area", at_peak)
    assert f"{peak['events'][0]['count']:,} in" in said
    assert page.texts("#plots .phases span") == ["before", "burst", "(after the last mark)"]
    assert f"{result['events'][0]['count']:,}" in page.texts("#totals td")
    assert os.uname().release in page.find("#provenance").text


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_the_heat_map_shows_which_of_256_cpus_was_busy_and_when(view_run, theme):
    def count(event, cpu, from_s, to_s):
        busy = event == "cs" and 64 <= cpu < 80 and from_s >= 10
        return None if cpu >= 240 else (to_s - from_s) * (9000 if busy else 10)

    page, _ = view_run(Run(["flat", "cs"], 256, 20, count), theme=theme)
    idle, busy = page.heat_at(0.27, 72 / 256), page.heat_at(0.77, 72 / 256)
    assert page.heat_at(0.77, 20 / 256) == idle
    assert (sum(busy) - sum(idle)) * (1 if theme == "dark" else -1) > 300
    assert re.match(r"CPU 7\d: 9k/s\ncs", page.read_out("#heat .area", 0.77, 74 / 256))

    assert page.heat_at(0.5, 250 / 256)[3] == 0 and page.texts("#cpus .key") == ["unknown"]
    assert re.match(r"CPU 2\d\d: –", page.read_out("#heat .area", 0.5, 250 / 256))
    Select(page.find("#heat select")).select_by_visible_text("flat")
    assert page.heat_at(0.27, 72 / 256) == page.heat_at(0.77, 72 / 256)


def test_what_is_unknown_is_blank_and_a_gap_is_named(view_run):
    gap = {"from_ns": 4 * SECOND, "to_ns": 6 * SECOND, "cause": "cpu_offline", "cpus": "0"}
    page, _ = view_run(Run(["cs"], 1, 10, lambda _, cpu, start, end: None if start in (4, 5) else 7,
                           [gap]))
    assert [page.is_filled("cs", x, 0.3) for x in (0.35, 0.5, 0.65)] == [True, False, True]
    said = page.read_out("[data-name=cs] .area", 0.45)
    assert said.startswith("cs: –\nnot counted") and "Gap: cpu offline on CPU 0" in said
    assert "cpu offline" in page.texts("#gaps td")


def test_the_axis_tells_the_time_and_zooms(view_run):
    page, _ = view_run(Run(["cs"], 2, 600, lambda *_: 1))
    area = "[data-name=cs] .area"
    assert page.texts("#cpus .key") == []
    assert "17:32" in page.texts("#plots .times span")
    assert page.texts("#heading time") == ["2026-01-31 17:30:00 UTC+05:30"]
    page.find(".zone").click()
    assert page.texts("#heading time") == ["2026-01-31 12:00:00 UTC"]
    whole = page.texts("#plots .times span")
    assert "12:02" in whole and "2026-01-31 12:05:" in page.read_out(area, 0.55)

    page.pointer_at(area, 0.6, actions=page.pointer_at(area, 0.5).click_and_hold()) \
        .release().perform()
    assert "12:05:30" in page.texts("#cpus .times span")
    page.find("#reset-zoom").click()
    assert page.texts("#plots .times span") == whole

    page.find(area).send_keys(Keys.RIGHT * 3)
    assert "12:00:02 to 12:00:03" in page.find("#tooltip").text


@pytest.mark.plain
def test_the_keyboard_reads_any_cpu_and_zooms_the_plots(view_run):
    page, _ = view_run(Run(["cs"], 64, 600, lambda _, cpu, start, end: cpu * (end - start)))
    whole = page.texts("#plots .times span")
    page.type_in("#heat .area", Keys.END, Keys.DOWN * 5, Keys.UP)
    assert page.find("#tooltip").text.startswith("CPU 4: 4/s")

    page.press("+" * 4)
    assert "17:39:50" in page.texts("#plots .times span")
    page.press(Keys.HOME)
    assert "17:30:10" in page.texts("#plots .times span") and "CPU 4" in page.find("#tooltip").text
    page.press("-" * 4)
    assert page.texts("#plots .times span") == whole
    assert page.rows("#cpu-totals")[::63] == [["0", "0"], ["63", "37,800"]]


def number(text):
    """Of such as "12.5k/s" and "1,234"."""
    digits, prefix = re.search(r"([\d,.]+) ?([kM]?)", text).groups()
    return float(digits.replace(",", "")) * {"": 1, "k": 1e3, "M": 1e6}[prefix]


@pytest.mark.parametrize("interval_ms, step", [(10, ["--step", "1s"]), (300, [])])
def test_a_peak_is_the_highest_interval_everywhere(view, pmuctl, rpc, workloads, interval_ms, step):
    """The burst ends the run: it lies within a step, or in a short last interval."""
    workload = workloads.waiting(workloads.touch_pages(3000))
    session = rpc.begin(events=["page-faults"], metrics=["cpus_utilized"],
                        target={"pid": workload.pid}, interval_ms=interval_ms)
    time.sleep(0.61)
    workload.work()
    rpc.stop(session)
    intervals = [each for each in rpc.series(session) if length_ns(each) > 0]
    highest = max(intervals, key=rate)
    peak = rate(highest) * SECOND

    whole, = rpc.call("session.series", session=session, step_ns=2**60, peaks=True)["intervals"]
    assert whole["events"][0]["peak"] == {
        "value": pytest.approx(peak), "from_ns": highest["from_ns"], "time_ns": highest["time_ns"]}
    assert whole["metrics"][0]["peak"]["value"] == \
        max(each["metrics"][0]["value"] for each in intervals)
    shown = pmuctl.run("show", "last").stdout.split("PEAK\n")[1].splitlines()[0]
    assert number(re.search(r"[\d,.]+ \w?/s$", shown)[0]) == pytest.approx(peak, rel=0.01)

    page = view(pmuctl, *step)
    assert number(page.texts(".reading")[0]) == pytest.approx(peak, rel=0.01)
    assert peak * 0.99 <= number(page.texts(".scale span")[0]) <= peak * 1.4


@pytest.mark.plain
def test_a_thread_that_is_not_counted_has_a_reason(view, pmuctl):
    pmuctl.run("stat", "--per-thread", "-e", "duration_time,cs", "--", "true")
    assert view(pmuctl).texts("#threads p") == [
        "Where duration_time is not counted, it is known only for the target as a whole."]


@pytest.mark.plain
def test_phases_threads_and_children_sum_to_the_totals(view, pmuctl, rpc, machine, workloads):
    touch = " ".join(map(str, workloads.touch_pages(2000)))
    pmuctl.run("stat", "--per-thread", "-e", "page-faults", "--", "sh", "-c",
               f'{touch}; "$0" mark --units 1000 first; {touch}; {touch}; true', machine.pmuctl)
    run = rpc.get("last")
    event, first = run["events"][0], run["marks"][0]["events"][0]["count"]
    rest = event["count"] - first
    assert 4000 < rest < 5000 and run["after_marks"]["events"][0]["count"] == rest
    assert re.search(rf"^\(after the last mark\) .* {rest:,}\b", pmuctl.run("show", "last").stdout,
                     re.M)

    page = view(pmuctl)
    phases = page.rows("#marks")
    assert [row[0] for row in phases] == ["first", "(after the last mark)", "first"]
    assert [number(row[-1]) for row in phases] == [first, rest, first / 1000]
    assert sum(number(row[-1]) for row in page.rows("#threads")) == event["count"]
    assert page.rows("#threads")[-1] == ["", "(child processes)", f"{event['children']:,}"]
    assert page.rows("#totals")[0][3] == f"{event['children']:,}"


def test_cgroups_have_a_table(view, pmuctl, machine, cgroup, workloads):
    machine.run(["mkdir", cgroup / "<a>", cgroup / "b"])
    pmuctl.run("stat", "-e", "page-faults", "-G", f"{cgroup.name}/*", "--", "sh", "-c",
               f'echo 0 >{cgroup}/b/cgroup.procs; "$@"', "sh", *workloads.touch_pages(2000))
    rows = view(pmuctl).rows("#cgroups")
    assert [row[0] for row in rows] == [f"{cgroup.name}/b", f"{cgroup.name}/<a>", "(other)"]
    assert 2000 < number(rows[0][1]) < 2500


def test_regions_are_divided_by_the_units_that_an_event_saw(view, pmuctl, rpc):
    session = rpc.begin(events=["page-faults", "cs"], target={"self": True})
    rpc.call("session.add_regions", session=session, tid=os.getpid(), regions=[
        {"name": "parse", "calls": 4, "units": 400,
         "events": [{"count": 1000}, {"count": 3, "calls": 1, "units": 100}]}])
    rpc.stop(session)
    assert [row[2:] for row in view(pmuctl).rows("#regions")] == [
        ["4", "400", "1,000", "in 25% of calls 3"], ["2.5", "0.03"]]


def test_a_month_is_asked_for_in_whole_minutes_and_makes_a_small_page(view_run, machine):
    month = Run(["cs", "page-faults"], 4, 30 * DAY_S, lambda _, cpu, start, end: end - start)
    page, requests = view_run(month)
    assert {each.get("step_ns") for each in requests if each["limit"] > 1} == {3600 * SECOND}
    assert (machine.directory / "page.html").stat().st_size < 300_000
    assert "cs: 4/s\n14,400 in 1 h" in page.read_out("[data-name=cs] .area", 0.5)


def test_a_step_that_is_too_fine_is_widened_and_said_to_be(view_run):
    page, _ = view_run(Run(["cs"], 1, 14 * DAY_S + 1, lambda *_: 1), "--step", "1s", "--sum-cpus")
    assert "The step is 5m" in page.find(".note").text and page.texts("#cpus") == []


def test_totals_that_do_not_fit_side_by_side_are_not_cut_off(view, pmuctl, driver):
    pmuctl.run("record", "-e", "cpu-clock", "-M", "memory", "--", "true")
    view(pmuctl)
    assert driver.execute_script("""return [...document.querySelectorAll('#totals .table')]
        .map(table => table.scrollWidth > table.clientWidth)""") == [False, False]


def test_64_bits_survive(view_run):
    counts = {"odd": 2**53 + 1, "full": 2**64 - 1}
    page, _ = view_run(Run(list(counts), 1, 1, lambda event, *_: counts[event]))
    for name, count in counts.items():
        assert f"{count:,}" in page.texts("#totals td")
        assert f"{count:,} in 1 s" in page.read_out(f"[data-name={name}] .area", 0.5)


def test_users_text_stays_text_and_nothing_is_loaded(view, pmuctl, machine, workloads):
    text = "</script></title></style>]]><!--<img src=x onerror=alert(1)>&amp;\"'"
    program = machine.directory / "<i>&lt;]]>"
    os.symlink(workloads.command("odd-code")[0], program)
    pmuctl.run("record", "-g", "--name", text, "--label", f"<b>\x1b={text}", "--", "sh", "-c",
               '"$0" mark "$1"; "$2" 10000000', machine.pmuctl, text, program)

    page = view(pmuctl)
    assert page.driver.title == f"{text} (session 1)"
    assert page.texts("h1") == [f"{text} session 1"] and "<b>\\x1b" in page.texts("dt")
    assert text in page.texts("dd") and text in page.texts("#marks td")
    assert page.search("made; <by> \ufffd") != "0.00% matched"
    assert text in page.texts("#flame .heading")[0]
    assert page.texts("img, by, [src], [href]") == []


def test_a_range_without_intervals_still_has_the_totals(view, pmuctl):
    pmuctl.run("stat", "-a", "-e", "cs", "--", "true")
    page = view(pmuctl, "--from", "1h")
    assert "no stored interval" in page.find("#plots").text and "cs" in page.texts("#totals td")


BOTH_FILES = pytest.mark.parametrize("name", ["page.html", "flame.svg"])


def sampled(stacks):
    return Run(["cycles"], 1, 2, lambda *_: 1, stacks=stacks)


@BOTH_FILES
def test_a_flame_graph_is_searched_and_zoomed(view, pmuctl, workloads, name):
    pmuctl.run("record", "-e", "cpu-clock", "-F", 5000, "-g", "--",
               workloads.command("shares", 300))
    page = view(pmuctl, name=name)
    assert float(page.search("^(thirty|TEN)$").split("%")[0]) == pytest.approx(40, abs=3)

    row = next(row for row in range(16) if page.flame_row(row).count(FOUND) > 100)
    assert [page.point_at_frame(x, row)[0] for x in (0.3, 0.75)] == ["sixty", "thirty"]
    page.pointer_at("#flame .outline", 0.5).click().perform()
    assert page.point_at_frame(0.05, row)[0] == "thirty"
    page.find("#flame button").click()
    assert page.point_at_frame(0.05, row)[0] == "sixty"


@BOTH_FILES
@pytest.mark.plain
def test_a_function_under_stacks_that_never_repeat_is_found_and_shown(view_run, name):
    stacks = {"main;" + "".join(f"eval;{each};" for each in path) + "eval;lookup": 1
              for path in itertools.product(["add", "call", "if"], repeat=7)}
    page, _ = view_run(sampled({**stacks, "main;[unknown]": 243}), name=name)
    assert page.search("lookup") == page.search("eval") == "90.00% matched"
    assert page.search("[unknown]") == "10.00% matched"
    assert re.match("90.00% of these samples .* is lookup, with 90.00%", page.find("footer").text)

    page.find("[name=inverted]").click()
    assert page.point_at_frame(0.5, 1) == ["lookup", "2,187 samples · 90.00% · a"]
    assert page.point_at_frame(0.5, 3)[1] == "729 samples · 30.00% · a"
    page.find("[name=inverted]").click()
    page.find("[name=folded]").click()
    assert [page.point_at_frame(0.5, row)[0] for row in (2, 3, 4)] == ["main", "eval", "lookup"]
    assert page.texts(".simplified") == [""]
    assert page.search("call") == f"{(3**7 - 2**7) / 24.3:.2f}% matched"


@BOTH_FILES
@pytest.mark.plain
def test_the_keyboard_reaches_and_zooms_any_frame(view_run, name):
    page, _ = view_run(sampled({"main;wide": 9998, "main;rare;a": 1, "main;rare;b": 1}), name=name)
    page.type_in("#flame [type=search]", "rare", Keys.TAB, Keys.DOWN * 3, Keys.RIGHT)
    assert page.frame_said() == ["rare", "2 samples · 0.02% · a"]
    page.press(Keys.ENTER, Keys.DOWN)
    assert page.frame_said()[1] == "1 sample · 0.01% · 50.00% of the zoom · a"

    page.press("/", Keys.ESCAPE)
    assert page.texts("#flame output") == [""] and page.find("#flame button").is_enabled()
    page.press(Keys.TAB, Keys.ESCAPE)
    assert page.frame_said()[0] == "all" and not page.find("#flame button").is_enabled()


def luminance(pixel):
    linear = [((value / 255 + 0.055) / 1.055) ** 2.4 for value in pixel[:3]]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("theme", ["light", "dark"])
@pytest.mark.plain
def test_a_zoomed_frame_and_its_callers_can_be_read(view_run, theme):
    page, _ = view_run(sampled({"███;███": 1}), theme=theme)
    page.type_in("#flame .view", Keys.DOWN * 3, Keys.ENTER)
    for row in (2, 3):
        levels = [luminance(pixel) + 0.05 for pixel in page.flame_row(row, 9)[:60]]
        assert max(levels) / min(levels) > 7


@BOTH_FILES
@pytest.mark.plain
def test_a_narrow_screen_shows_the_figures_of_a_deep_frame_with_a_long_name(view_run, name):
    stack = ";".join(f"std::vector<{'T' * 200}>::f{depth}" for depth in range(60))
    page, _ = view_run(sampled({stack: 7}), name=name, width=420)
    assert page.box("#flame .heading")["bottom"] <= page.box("#flame .controls")["top"]
    assert page.box("#flame [type=search]")["right"] <= 420

    page.type_in("#flame .view", Keys.DOWN * 61)
    assert page.frame_said() == [stack.split(";")[-1], "7 samples · 100.00% · a"]
    for part in ("#flame .details span", "#flame .outline"):
        box = page.box(part)
        assert 0 <= box["top"] < box["bottom"] <= 840 and box["right"] <= 420


def test_a_page_names_its_filters(view_run):
    page, _ = view_run(sampled({"main": 5}), "-e", "cycles", "-t", 13, "--to", "1s", "--sum-cpus")
    assert page.texts("#filters dd")[1:] == [
        "2026-01-31 17:30:01.000 UTC+05:30 (1 s)", "cycles, thread 13", "summed"]


def test_an_svg_names_its_filters_and_keeps_odd_text(view_run):
    name = "]]></script>&\uffff\x1b"
    page, _ = view_run(sampled({name: 5}), "-p", 12, "-C", "0-3", "--from", "1s", name="flame.svg")
    assert "only process 12 on CPUs 0-3, from 1" in page.texts("#flame .heading")[0]
    assert page.search("</script>&") == "100.00% matched"


def test_a_differential_graph_shows_what_grew_and_what_has_gone(driver, machine, pmuctl, workloads):
    record = ["record", "-g", "-e", "page-faults", "-c", 1]
    pmuctl.run(*record, "--", workloads.touch_pages(2000))
    pmuctl.run(*record, "-r", 2, "--", workloads.touch_pages(6000))
    pmuctl.run(*record, "--", workloads.loop(0))
    page, path = Page(driver), machine.directory / "change.svg"

    pmuctl.run("diff", 1, 2, "-o", path)
    driver.get(path.as_uri())
    red, _, blue, _ = page.flame_row(1)[100]
    assert red > blue + 50
    change = re.search(r"of B · ([+-][\d.]+)%", page.point_at_frame(0.5, 1)[1])
    assert float(change[1]) == pytest.approx(200, abs=5)
    driver.execute_script("arguments[0].click()", page.find("[name=shares]"))
    red, _, blue, _ = page.flame_row(1)[100]
    assert abs(red - blue) < 25

    pmuctl.run("diff", 1, 3, "-o", path)
    assert re.search(r"touch\w* \(20\d\d samples, gone\).*rgb\(110,170,255\)", path.read_text())
    assert [entry for entry in driver.get_log("browser") if entry["level"] == "SEVERE"] == []


@pytest.mark.plain
def test_a_span_of_a_plot_narrows_the_flame_graph_and_the_processes(view, pmuctl, rpc, workloads):
    first, second = (workloads.waiting(command) for command in
                     [workloads.burn(150), workloads.command("shares", 150)])
    session = rpc.begin(events=[{"event": "cpu-clock", "frequency": 999, "callchain": True}],
                        target={"pids": [first.pid, second.pid]}, interval_ms=10)
    first.work()
    between_ns = rpc.read(session)["elapsed_ns"]
    second.work()
    between = between_ns / rpc.stop(session)["elapsed_ns"]

    page, area = view(pmuctl), "[data-name=cpu-clock] .area"
    assert {row[0] for row in page.rows("#processes")} == {"burn", "shares"}
    start = page.pointer_at(area, (1 + 2 * between) / 3).click_and_hold()
    page.pointer_at(area, 0.99, actions=start).release().perform()
    assert [row[:2] for row in page.rows("#processes")] == [["shares", "100.00%"]]
    assert page.search("^burn$").startswith("0.00%")
    page.find("#reset-zoom").click()
    assert len(page.rows("#processes")) == 2 and not page.search("^burn$").startswith("0.00%")


def test_a_graph_of_wall_time_shows_waiting_in_blue(driver, machine, pmuctl):
    page, path = Page(driver), machine.directory / "wall.svg"
    pmuctl.run("record", "--off-cpu", "--", "sleep", 0.5)
    pmuctl.run("export", "last", "-o", path)
    driver.get(path.as_uri())
    red, _, blue, _ = page.flame_row(1)[100]
    assert blue > red + 30
    assert re.search(r"s: .*\d\d\.\d+% blocked", page.point_at_frame(0.5, 1)[1])
