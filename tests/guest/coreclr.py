""".NET under a watcher of the host: its probes, and an OOM kill."""

from guest_case import GuestCase, scenario
from support.dotnet import DOTNET_10, MAIN
from support.report import crashed_thread, main_thread, thread_where


class Coreclr(GuestCase):
    @classmethod
    def setUpClass(cls):
        dotnet = DOTNET_10
        cls.boot(scenario("coreclr.sh", dotnet=dotnet.command()), dotnet.program,
                 *dotnet.root.glob("host/fxr/*/*"), *dotnet.framework.iterdir(),
                 *dotnet.assembly().parent.iterdir())

    def report_of(self, kind):
        (report,) = [report for report in self.reports_in("all") if report["cause"]["kind"] == kind]
        self.assert_calls(thread_where(report, name="order-queue-worker-number-0"), ("Shop.Workers.Wait()", "wait"))
        self.assertIn("gen2 Induced", [event.get("cause") for event in report["events"]])
        self.assert_complete(report)
        return report

    def test_unhandled_exception(self):
        report = self.report_of("unhandled-exception")
        self.assert_fields(report["cause"], exception_type="System.InvalidOperationException")
        self.assert_top(crashed_thread(report), ("Shop.Faults.Throw()", "throw"))

    def test_oom_kill(self):
        report = self.report_of("oom-kill")
        self.assert_calls(main_thread(report), ("swell", None), MAIN)
        self.assert_fields(report["oom"], limit="cgroup", limit_bytes=120 << 20)
        self.assertGreater(report["oom"]["runtime"]["heap_bytes"], 5 << 20)
