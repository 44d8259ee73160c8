"""The dashboard, in headless Chromium."""

import json
import socket
import sys
from pathlib import Path

from support import targets
from support.browser import Browser
from support.case import ABORTED, Case, MonoCase
from support.java import JDK_17, QUICK_TOOL
from support.java_case import JavaCase
from support.process import Process, tool
from support.server import LISTEN, Server

MARKUP = "<script>ran=1</script><img src=x onerror=ran=1>"
NARROW = 390, 800

# A hash of the pixels of a chart's series, without its grey grid; null if it has drawn none.
SERIES_PIXELS = """
    const canvas = document.querySelector(`[data-chart="${arguments[0]}"] canvas`);
    if (!canvas || !canvas.width) return null;
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
    copy.drawImage(canvas, 0, 0);
    const {data} = copy.getImageData(0, 0, canvas.width, canvas.height);
    let hash = null;
    for (let i = 0; i < data.length; i += 4)
        if (data[i + 3] > 128 && Math.abs(data[i] - data[i + 2]) > 80) hash = (hash * 31 + i) | 0;
    return hash === null ? null : String(hash);
"""
# From 0 to 255, of the page's background and of its text.
BRIGHTNESS = """
    return [getComputedStyle(document.documentElement).backgroundColor,
            getComputedStyle(document.body).color].map(colour => Number(colour.match(/\\d+/g)[1]));
"""


@targets.once_per_run
def mono_storefront() -> list[str | Path]:
    mono, assembly = targets.MONO_6_8, targets.cache_folder("storefront") / "Storefront.exe"
    tool(mono.prefix / "bin/mcs", "-debug", f"-out:{assembly}", targets.SOURCES / "Storefront.cs")
    return [mono.program, assembly]


@targets.once_per_run
def java_storefront() -> list[str | Path]:
    classes = targets.cache_folder("storefront")
    tool(JDK_17.tool("javac"), *QUICK_TOOL, "-d", classes, targets.SOURCES / "Storefront.java")
    return [JDK_17.program, "-Xmx128m", "-XX:+PerfDisableSharedMem", "-cp", classes,
            "shop.Storefront"]


class DashboardCase(Case):
    """Each test ends with a check that the page asked only its server, and logged no error."""

    browser: Browser
    server: Server

    @classmethod
    def setUpClass(cls) -> None:
        cls.browser = cls.enterClassContext(Browser())

    def setUp(self) -> None:
        super().setUp()
        self.browser.reset()
        self.loses_server = False

    def tearDown(self) -> None:
        requests, errors = self.browser.take_requests(), self.browser.take_errors()
        self.browser.reset()
        if not requests:
            return  # The test failed before it opened the page.
        own = f"{self.server.origin}/"
        self.assertEqual([url for url in requests if not url.startswith(own)], [])
        self.assertEqual([error for error in errors if not (
            self.loses_server and error.startswith(own) and "Failed to load resource" in error)], [])

    def open(self, watcher: Process) -> None:
        self.server = Server.of(watcher)
        self.browser.driver.get(f"{self.server.origin}/?token={self.server.token}")
        self.browser.await_text("#status", "Live")

    def open_process(self, command: list[str | Path]) -> Process:
        """Runs a target, and goes from the list of processes to its charts."""
        run = self.start_run(command, *LISTEN)
        pid = run.await_gate()
        self.open(run)
        self.browser.await_text("#processes tbody tr", f"pid {pid}")
        self.browser.click("#processes a.row-link", "Storefront")
        self.browser.await_text("main .heading", f"pid {pid}")
        return run

    def await_drawn(self, chart: str) -> str:
        return self.browser.until(lambda: self.browser.run(SERIES_PIXELS, chart),
                                  f"the chart {chart} is blank")

    def await_figure(self, chart: str, above: float = 0) -> float:
        """The count "in all" at the head of a chart, once it has passed `above`."""
        def read() -> list[float]:
            counts = [float(text.split()[0].replace(",", "")) for text
                      in self.browser.texts(f'[data-chart="{chart}"] .readout')
                      if text.endswith("in all") and text[0].isdigit()]
            return [count for count in counts if count > above]
        return self.browser.until(read, f"{chart} stays at {above}")[0]

    def assert_moves(self, chart: str) -> None:
        before = self.await_drawn(chart)
        self.browser.until(lambda: self.browser.run(SERIES_PIXELS, chart) not in (None, before),
                           f"the chart {chart} stands still")

    def assert_markup_is_text(self, selector: str) -> None:
        self.browser.await_text(selector, MARKUP)
        self.assertEqual(self.browser.run(
            "return [document.querySelectorAll('body script, main img').length, window.ran]"),
            [0, None])

    def assert_fits_narrow_window(self) -> None:
        self.browser.resize(*NARROW)
        self.assertEqual(self.browser.run("return innerWidth"), NARROW[0])
        self.assertFalse(self.browser.scrolls_sideways(), self.browser.driver.current_url)
        self.browser.resize()


class OfHotSpot(DashboardCase, JavaCase):
    jdk = JDK_17

    def test_charts_move_and_a_missing_figure_has_its_reason(self):
        pid = self.open_process([*java_storefront(), "orders"]).await_gate()
        self.assert_moves("Heap")
        for chart in "GC pauses", "Collections", "JIT", "Threads", "CPU", "Memory", "Classes":
            self.await_drawn(chart)
        self.assertRegex(self.browser.await_text('[data-chart="Heap"] .readouts', "limit"),
                         r"[\d.]+ [KM]iB used")
        reason = self.server.await_process(pid)["unavailable"]["exceptions"]
        self.browser.await_text('[data-chart="Exceptions"]', reason)
        self.assertIsNone(self.browser.run(SERIES_PIXELS, "Exceptions"))
        self.assert_fits_narrow_window()

    def test_a_counter_is_found_and_charted_and_outlasts_a_reload(self):
        name = "java.threads.started"
        self.open_process([*java_storefront(), "orders"])
        self.browser.click("main .tabs a", "Counters")
        self.browser.await_text("#counters", "sun.gc.")
        self.assert_fits_narrow_window()

        self.browser.type("body", "/")
        self.browser.type(":focus", "STARTED threads")
        self.browser.until(lambda: self.browser.texts("#counters .mono") == [name], "not alone")
        self.browser.click("#counters button", "Chart")
        self.assert_moves(name)
        self.await_figure(name, above=self.await_figure(name))

        self.browser.driver.refresh()
        self.await_drawn(name)
        self.assertEqual(self.browser.texts("#counters .mono"), [name])

    def test_a_thread_named_in_markup_is_text(self):
        self.open_process([*java_storefront(), MARKUP])
        self.browser.click("main .tabs a", "Thread dump")
        self.assert_markup_is_text("#dump .thread-name")
        self.browser.type("#dump input", "<script>")
        self.browser.until(lambda: self.browser.texts("#dump summary .thread-name") == [MARKUP],
                           "not alone")
        self.browser.await_text("#dump .frame", "shop.Storefront.serve")
        self.assert_fits_narrow_window()


class OfMono(DashboardCase, MonoCase):
    mono = targets.MONO_6_8

    def test_charts_move_until_a_crash_that_opens_as_a_report(self):
        target, other = (self.start([*mono_storefront(), name]) for name in (MARKUP, "orders"))
        pid = target.await_gate()
        self.open(self.start_watch([pid, other.await_gate()], *LISTEN))
        self.browser.await_text("#processes", f"pid {pid}")
        self.assert_fits_narrow_window()
        self.browser.click(f'#processes a[href$="/{pid}"]')
        self.assert_moves("Exceptions")
        self.await_figure("Exceptions", above=self.await_figure("Exceptions"))
        for chart in "Heap", "GC pauses", "JIT", "Threads":
            self.await_drawn(chart)

        target.open_gate()
        self.browser.click("main .notice a", "Open the report")
        self.browser.await_text("#report h1", "Unhandled System.InvalidOperationException")
        self.assert_markup_is_text("#report .message")
        self.assert_markup_is_text("#report .threads .thread-name")
        self.assertIn("Storefront.cs:", self.browser.await_text(".lead-thread .frame", "Main"))
        self.await_drawn("Before the end")
        self.browser.click("#report .folds b", "Last events")
        self.browser.await_text("#report .folds td", "pause_ns")
        self.assert_fits_narrow_window()

    def test_an_oom_kill_tells_where_the_memory_went(self):
        watcher = self.start_watch([self.start(self.mono.command("gate")).await_gate()], *LISTEN)
        report = json.loads((targets.ROOT / "tests/fixtures/report-oom.json").read_text())
        (self.store / f"crashes/{report['id']}.json").write_text(json.dumps(report))
        self.open(watcher)
        self.browser.click("#sections a", "Crashes")
        self.browser.click("#crashes a", "Killed by the kernel")
        self.assertRegex(self.browser.await_text("#report aside", "Where the memory went"),
                         r"(?s)100 MiB of the cgroup.*at least \d.*333333333333")
        self.await_drawn("Before the end")
        self.assertRegex(self.show(), r"\nIn     container 3{12}\nLimit  100 MiB, of cgroup /system.slice/")

    def test_crashes_are_grouped_by_fingerprint(self):
        *doomed, survivor = (self.start(self.mono.command("gate", step))
                             for step in ("import", "import", "throw", "exit=0"))
        pids = [target.await_gate() for target in doomed]
        self.open(self.start_watch([*pids, survivor.await_gate()], *LISTEN))
        self.browser.click("#sections a", "Crashes")
        self.browser.await_text("#crashes", "No crashes")

        self.assertEqual([target.finish().status for target in doomed][:2], [ABORTED] * 2)
        self.browser.await_text("main", "3 reports in 2 groups")
        prints = {report["process"]["pid"]: report["fingerprint"] for report in self.reports()}
        self.assertEqual(dict(zip(self.browser.texts("#crashes td.print"),
                                  self.browser.texts("#crashes .badge"))),
                         {prints[pids[0]]: "2", prints[pids[2]]: "1"})
        self.assert_fits_narrow_window()

        self.browser.click("#crashes a", "SIGSEGV, write to 0x10")
        self.assertRegex(self.browser.await_text(".lead-thread .frames"),
                         r"(?s)fault_write.*steps\.c:\d+.*Shop\.Orders:Store.*Target\.cs:\d+")
        self.browser.await_text("#report aside", "Seen 2 times")
        for pid in pids[:2]:
            self.browser.click(".occurrences a", f"pid {pid}")
            self.browser.await_text(".occurrences [aria-current]", f"pid {pid}")
            self.browser.await_text("#report .facts dd", str(pid))


RESTLESS = "import os, select, sys; select.select([0], [], [], 0.3)[0] or os.execv(sys.executable, sys.orig_argv)"


class States(DashboardCase):
    def start_idle(self, port: int = 0, token: str = "first-token-of-the-test") -> Process:
        """Its command is left out of the list, since it may load a runtime after each exec."""
        file = self.new_folder() / "token"
        file.write_text(token)
        return self.start_run([sys.executable, "-Sc", RESTLESS], "--listen", f"127.0.0.1:{port}",
                              "--token-file", file)

    def reserve_port(self) -> int:
        """Nothing else is given this port, while one jitscope after another can listen on it."""
        holder = self.enterContext(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]

    def await_theme(self, dark: bool) -> None:
        def shown() -> bool:
            page, text = self.browser.run(BRIGHTNESS)
            return page < 50 and text > 200 if dark else page > 200 and text < 50
        self.browser.until(shown, f"the page is not {'dark' if dark else 'light'}")

    def test_empty_pages_say_so(self):
        self.open(self.start_idle())
        self.browser.await_text("#processes", "No processes")
        self.assert_fits_narrow_window()
        self.browser.click("#sections a", "Crashes")
        self.browser.await_text("#crashes", "No crashes")
        self.browser.run("location.hash = '#/processes/1'")
        self.browser.await_text("main", "No process with pid 1")

    def test_the_theme_follows_the_system_until_it_is_switched(self):
        self.open(self.start_idle())
        self.addCleanup(self.browser.forget, self.server.origin)
        self.await_theme(dark=False)
        self.browser.prefer("dark")
        self.await_theme(dark=True)
        self.browser.click("#theme")
        self.await_theme(dark=False)
        self.browser.driver.refresh()
        self.browser.await_text("#status", "Live")
        self.await_theme(dark=False)

    def test_a_lost_server_is_shown_and_found_again(self):
        self.loses_server, port = True, self.reserve_port()
        self.open(run := self.start_idle(port))
        run.finish()
        self.browser.await_text("#status", "Disconnected")
        self.assertRegex(self.browser.await_text("#connection", "Disconnected"),
                         r"What you see is from \d\d:\d\d:\d\d UTC")
        self.assert_fits_narrow_window()

        self.start_idle(port)
        self.browser.await_text("#status", "Live")
        self.assertEqual("".join(self.browser.texts("#connection")), "")

    def test_a_refused_token_is_asked_for(self):
        self.loses_server, port = True, self.reserve_port()
        self.open(run := self.start_idle(port))
        self.browser.click("#sections a", "Crashes")
        run.finish()
        token = Server.of(self.start_idle(port, "second/token+of&the=test")).token
        self.browser.await_text("#status", "Token refused")
        self.assert_fits_narrow_window()

        self.browser.type("#connection input", "a-wrong-token\n")
        self.browser.await_text("#connection", "not the token")
        self.browser.type("#connection input", f"{token}\n")
        self.browser.await_text("#status", "Live")
        self.browser.await_text("#crashes", "No crashes")
