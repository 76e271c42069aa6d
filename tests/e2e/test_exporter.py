"""pmuctl exporter, read by hand, by promtool and by Prometheus."""

import contextlib
import json
import re
import signal
import socket
import time
import urllib.error
import urllib.parse
import urllib.request

import pytest

from harness import SOURCE_ROOT, TIMEOUT_S, wait_until
from harness.machine import User
from harness.mock import Mock

CONFIG = "[session base]\nevents = page-faults, cpu-clock\n"
FAULTS = 'pmud_event_total{session="base",event="page-faults"'
UP = 'pmud_session_up{session="base"}'

# The environment may name a proxy.
http = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def parse(page):
    lines = [line.rsplit(" ", 1) for line in page.splitlines() if not line.startswith("#")]
    samples = {series: float(value) for series, value in lines}
    assert len(samples) == len(lines), "a series appears twice"
    return samples


def total(samples, prefix):
    return sum(value for series, value in samples.items() if series.startswith(prefix))


class Exporter:
    def __init__(self, pmuctl, *options):
        self.process = pmuctl.spawn("exporter", "--listen", 0, *options)
        self.process.wait_for_stderr("/metrics\n")
        self.port = int(re.findall(r"http://127\.0\.0\.1:(\d+)/", self.process.stderr)[0])

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.signal(signal.SIGTERM)
        assert self.process.wait() == 0, self.process

    def scrape(self):
        with http.open(f"http://127.0.0.1:{self.port}/metrics", timeout=TIMEOUT_S) as reply:
            return parse(reply.read().decode())

    def when(self, condition):
        """The first scrape that meets it."""
        return wait_until(lambda: condition(samples := self.scrape()) and samples)

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), TIMEOUT_S)

    def status_of(self, request):
        with self.connect() as stream, stream.makefile("rb") as reply:
            stream.sendall(request)
            return int(reply.readline().split()[1])


def counting(make_daemon, config=CONFIG):
    daemon = make_daemon(config).start()
    rpc = daemon.connect()
    wait_until(lambda: len(rpc.status()["running"]) == config.count("[session"))
    return daemon


def hung_up(stream):
    with contextlib.suppress(ConnectionError):
        return stream.recv(1) == b""
    return True


def test_the_page_has_each_cpus_count_and_passes_promtool(machine, make_daemon):
    daemon = counting(make_daemon, CONFIG + '[session "ö\\]\nevents = cs, cs\nmetrics = ipc\n')
    rpc = daemon.connect()
    rpc.begin(name="passing", events=["page-faults"], target={"cpus": "all"})

    before = rpc.read("base")["events"]
    page = daemon.pmuctl.run("exporter", "--once").stdout
    after = rpc.read("base")["events"]
    machine.run(["promtool", "check", "metrics"], input=page)

    samples = parse(page)
    for low, high in zip(before[0]["cpus"], after[0]["cpus"]):
        assert low["count"] <= samples[f'{FAULTS},cpu="{low["cpu"]}"}}'] <= high["count"]
    clock = samples['pmud_event_total{session="base",event="cpu-clock",cpu="0",unit="seconds"}']
    assert before[1]["cpus"][0]["count"] <= clock * 1e9 <= after[1]["cpus"][0]["count"]
    assert samples['pmud_event_coverage_ratio{session="base",event="page-faults"}'] == 1
    assert samples[r'pmud_session_up{session="\"ö\\"}'] == 1
    assert (samples["pmud_up"], samples["pmud_store_healthy"], samples["pmud_runs"]) == (1, 1, 3)
    assert "passing" not in page


def test_an_unknown_count_is_absent_and_its_quality_says_why(make_daemon):
    def lose_cpu_0(method, result):
        if method == "session.read":
            result["events"][0]["cpus"][0].update(count=None, quality="not_counted")

    with Mock(counting(make_daemon), lose_cpu_0) as mock:
        samples = parse(mock.pmuctl.run("exporter", "--once").stdout)
    labels = 'session="base",event="page-faults",cpu="0"'
    assert f"pmud_event_total{{{labels}}}" not in samples
    assert samples[f'pmud_event_quality{{{labels},quality="not_counted"}}'] == 1


def test_a_paused_session_says_so(make_daemon):
    daemon = counting(make_daemon)
    daemon.connect().begin(events=[], target={"cpus": "all"}, claim="exclusive", attached=True)
    page = daemon.pmuctl.run("exporter", "--once").stdout
    assert parse(page)[UP] == 0 and 'quality="partial"' in page


def test_counters_go_on_rising_through_new_runs(machine, make_daemon, workloads):
    daemon = counting(make_daemon)
    started = 'pmud_session_start_time_seconds{session="base"}'
    with Exporter(daemon.pmuctl) as exporter:
        old = exporter.scrape()
        for renew in daemon.restart, lambda: daemon.reload(CONFIG + "interval_ms = 500\n"):
            machine.run(workloads.touch_pages(50_000))
            renew()
            new = exporter.when(lambda samples: samples.get(started, 0) > old[started])
            assert total(new, FAULTS) - total(old, FAULTS) >= 50_000
            old = new

        daemon.kill()
        assert exporter.when(lambda samples: not samples["pmud_up"]) == {"pmud_up": 0}
        daemon.start()
        new = exporter.when(lambda samples: samples.get(UP))
        assert total(new, FAULTS) >= total(old, FAULTS)
        assert exporter.process.stderr.count("no pmud is listening") == 1


@pytest.mark.slow
def test_a_daemon_that_hangs_is_down(daemon):
    daemon.suspend()
    finished = daemon.pmuctl.run("exporter", "--once", check=False)
    assert parse(finished.stdout) == {"pmud_up": 0} and "did not answer" in finished.stderr


@pytest.mark.root
def test_an_exporter_that_is_no_operator_says_so(make_daemon):
    daemon = counting(make_daemon, "[access]\nusers = 5001\n" + CONFIG)
    finished = daemon.pmuctl.under(User(5001)).run("exporter", "--once", check=False)
    assert parse(finished.stdout)["pmud_exporter_is_operator"] == 0
    assert finished.status == 1 and "pmu-admin" in finished.stderr


def test_odd_and_large_requests_are_refused(pmuctl):
    with Exporter(pmuctl) as exporter:
        for request, status in [
                (b"GET /metrics?x=1 HTTP/1.0\r\n\r\n", 200),
                (b"HEAD /metrics HTTP/1.1\r\n\r\n", 200),
                (b"GET /other HTTP/1.1\r\n\r\n", 404),
                (b"POST /metrics HTTP/1.1\r\n\r\n", 501),
                (b"GET /metrics HTTP/1.1\r\nContent-Length: 1000000000\r\n\r\n", 413),
                (b"GET /metrics HTTP/1.1\r\nX: " + b"x" * 9000, 400),
                (b"\0\xff\r\n\r\n", 400)]:
            assert exporter.status_of(request) == status, request[:50]
        assert exporter.scrape()["pmud_up"] == 1


def test_idle_connections_give_way_to_a_scrape(machine, pmuctl):
    with Exporter(pmuctl) as exporter, contextlib.ExitStack() as stack:
        idlers = [stack.enter_context(exporter.connect()) for _ in range(60)]
        for _ in range(70):
            assert exporter.scrape()["pmud_up"] == 1
        idlers[0].sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert idlers[0].recv(12) == b"HTTP/1.1 200"

        for _ in range(4):
            idlers += [stack.enter_context(exporter.connect()) for _ in range(30)]
            assert exporter.scrape()["pmud_up"] == 1
        assert all(hung_up(idler) for idler in idlers[1:100])
        assert len(machine.names_in(f"/proc/{exporter.process.pid}/fd")) < 80


@pytest.mark.slow
@pytest.mark.plain
def test_a_request_that_trickles_in_is_cut_off(pmuctl):
    with Exporter(pmuctl) as exporter, exporter.connect() as stream, pytest.raises(ConnectionError):
        for _ in range(4 * int(TIMEOUT_S)):
            stream.sendall(b"G")
            time.sleep(0.25)


def test_an_address_that_cannot_be_used_is_named(pmuctl):
    with Exporter(pmuctl) as exporter:
        taken = pmuctl.run("exporter", "--listen", f":{exporter.port}", check=False)
    assert taken.status == 1 and "already in use" in taken.stderr
    for address in "localhost", "127.0.0.1:65536", "::1", "127.0.0.1:":
        refused = pmuctl.run("exporter", "--listen", address, check=False)
        assert refused.status == 2 and f"'{address}' is not an address" in refused.stderr


def prometheus(machine, *exporters):
    """Starts one, and gives a function from a query to its rows."""
    def query(expression):
        url = f"http://127.0.0.1:{port}/api/v1/query?query={urllib.parse.quote(expression)}"
        with contextlib.suppress(urllib.error.URLError), http.open(url, timeout=TIMEOUT_S) as reply:
            return [{**row["metric"], "value": float(row["value"][1])}
                    for row in json.load(reply)["data"]["result"]]

    machine.write(machine.directory / "prometheus.yml", json.dumps({
        "global": {"scrape_interval": "250ms"},
        "scrape_configs": [{"job_name": "pmud", "static_configs": [
            {"targets": [f"127.0.0.1:{exporter.port}" for exporter in exporters]}]}]}))
    server = machine.spawn(["prometheus", "--config.file=prometheus.yml",
                            "--storage.tsdb.path=tsdb", "--web.listen-address=127.0.0.1:0"])
    listening = re.compile(r'"Listening on" address=127\.0\.0\.1:(\d+)\s')
    port = wait_until(lambda: listening.search(server.stderr), "Prometheus to listen")[1]
    wait_until(lambda: len(query("pmud_up") or []) == len(exporters), "all to be scraped")
    return query


@pytest.mark.slow
@pytest.mark.plain
def test_the_documented_queries_hold_where_sessions_overlap(
        machine, make_daemon, workloads, cgroup):
    def faults():
        return sum(row["value"] for row in query(f"{FAULTS}}}"))

    def over_3_s(expression, at):
        return query(re.sub(r"\[\dm\]", f"[3s] @ {at:.3f}", expression))

    page = (SOURCE_ROOT / "docs/prometheus.md").read_text()
    queries = page.split("```promql\n")[1].split("```")[0]
    fleet, by_role, ipc, counted, trouble = queries.split("\n\n")
    busy = counting(make_daemon, CONFIG + "[session again]\nevents = page-faults\n[session web]\n"
                    f"events = page-faults\ncgroup = {cgroup.name}\nlabels = role=web\n")
    paused = counting(make_daemon)
    inside = workloads.waiting(workloads.touch_pages(100_000))
    machine.write(cgroup / "cgroup.procs", str(inside.pid))

    with Exporter(busy.pmuctl) as first, Exporter(paused.pmuctl) as second:
        query = prometheus(machine, first, second)
        start, before = time.time(), faults()
        inside.work()
        rpc = paused.connect()
        rpc.begin(events=[], target={"cpus": "all"}, claim="exclusive", duration_ms=1000)
        time.sleep(max(start + 3.3 - time.time(), 0))
        wait_until(lambda: faults() - before >= 2 * 100_000, "the burst")
        end = start + 2.7

        (once,) = over_3_s(f"sum(rate({FAULTS}}}[1m]))", end)
        assert over_3_s(fleet, end)[0]["value"] == pytest.approx(once["value"], rel=0.05)
        (web,) = over_3_s(by_role, end)
        assert web["label_role"] == "web" and 0 < web["value"] <= once["value"] / 1.9
        shares = {(row["instance"].endswith(f":{second.port}"), row["session"]): row["value"]
                  for row in over_3_s(counted, end) if row["event"] == "page-faults"}
        assert shares.pop((True, "base")) < 0.9
        assert list(shares.values()) == pytest.approx([1, 1, 1], abs=0.2)
        assert query(ipc) == query(trouble) == []


def test_labels_get_names_that_prometheus_takes(machine, make_daemon):
    daemon = counting(make_daemon, CONFIG + 'labels = a.b=1, a-b=2, session=x"y\n')
    page = daemon.pmuctl.run("exporter", "--once").stdout
    machine.run(["promtool", "check", "metrics"], input=page)
    assert ('pmud_session_info{session="base",target="cpus",cpus="all",label_a_b="2",'
            'label_a_b_="1",label_session="x\\"y"} 1') in page


def test_the_unit_is_off_by_default_confined_and_counts_once_through_a_restart(machine, service):
    def instructions():
        page = machine.run("busybox wget -qO- http://127.0.0.1:9731/metrics", check=False).stdout
        return total(parse(page), 'pmud_event_total{session="base",event="instructions"')

    assert machine.run("systemctl is-enabled pmud-exporter", check=False).stdout == "disabled\n"
    try:
        machine.run("mkdir -p /etc/pmud; busybox ip link set lo up")
        machine.write("/etc/pmud/pmud.conf", "[session base]\nevents = instructions\n")
        service.systemctl("restart", "pmud")
        service.systemctl("start", "pmud-exporter")
        before = wait_until(instructions)
        machine.run("systemd-analyze security --threshold=12 pmud-exporter")

        service.systemctl("restart", "pmud")
        wait_until(lambda: instructions() > before)
        rpc = service.connect()
        (holder,) = rpc.status()["running"]
        assert instructions() <= rpc.read(holder["session"])["events"][0]["count"]
    finally:
        machine.run("systemctl stop pmud-exporter; rm /etc/pmud/pmud.conf")


@pytest.mark.root
def test_pprof_scrapes_the_profile_only_if_that_is_allowed(make_daemon, machine, cgroup, workloads):
    daemon = make_daemon(f"[session base]\ncgroup = {cgroup.name}\nprofile = yes\n"
                         "profile_hz = 499\n").start()
    wait_until(lambda: daemon.connect().status()["running"], "its run")
    worker = workloads.waiting(workloads.command("shares", 200))
    machine.run(f"mkdir {cgroup}/web.service; echo {worker.pid} >{cgroup}/web.service/cgroup.procs")
    worker.work()
    settled_ns = daemon.connect().read("base")["elapsed_ns"] + 4e9

    def status(exporter, query):
        return exporter.status_of(b"GET /debug/pprof/profile%s HTTP/1.0\r\n\r\n" % query)

    with Exporter(daemon.pmuctl) as exporter:
        assert status(exporter, b"") == 404
    with Exporter(daemon.pmuctl, "--profiles") as exporter:
        queries = [b"", b"?seconds=0", b"?seconds=x", b"?session=other", b"?event=page-faults"]
        assert [status(exporter, query) for query in queries] == [200, 400, 400, 404, 200]

        rpc = daemon.connect()
        wait_until(lambda: rpc.read("base")["elapsed_ns"] > settled_ns, "its samples")
        url = f"http://127.0.0.1:{exporter.port}/debug/pprof/profile?seconds=300"
        traces = machine.run(["env", f"HOME={machine.directory}", "go", "tool", "pprof", "-traces",
                              url]).stdout
    assert re.search(rf"cgroup: +{cgroup.name}/web.service\n +process: +shares\n", traces)
    assert "sixty" in traces and "Type: cpu-clock" in traces
