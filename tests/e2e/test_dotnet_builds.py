"""The ways to publish a .NET program, and builds of the runtime in which a probe has no safe place."""

import json

from support import dotnet_hosts
from support.case import ABORTED, SEGFAULTED
from support.dotnet import DotnetCase, each_dotnet
from support.report import crashed_thread


def warnings(report):
    return {note["code"]: note["message"] for note in report.get("warnings", [])}


@each_dotnet()
class Builds(DotnetCase):
    def publish(self, way):
        self.env["DOTNET_ROOT"] = str(self.dotnet.root)
        return way(self.dotnet, self.copy_of(self.dotnet.assembly()))

    def test_program_with_a_host_of_its_own(self):
        for way in dotnet_hosts.with_apphost, dotnet_hosts.self_contained:
            with self.subTest(way.__name__):
                report = self.watch_crash(self.start([self.publish(way), "gate", "import"]), SEGFAULTED)
                self.assert_import_crash(report)
                self.assert_complete(report)

    def test_single_file_has_names_and_says_what_it_lacks(self):
        report = self.watch_crash(self.start([self.publish(dotnet_hosts.single_file), "gate", "throw"]), ABORTED)
        self.assert_fields(report["cause"], exception_type="System.InvalidOperationException")
        self.assert_calls(crashed_thread(report), ("Shop.Faults.Throw", None), ("Shop.Program.Main", None))
        self.assertEqual(warnings(report).keys(), {"assembly-unavailable"})

    def test_self_contained_single_file_is_declined(self):
        report = self.watch_crash(self.start([self.publish(dotnet_hosts.self_contained_single_file), "gate", "import"]), SEGFAULTED)
        self.assert_top(crashed_thread(report), ("fault_write", "fault-write"))
        self.assertRegex(" ".join(warnings(report).values()), "single-file program is not supported")

    def test_site_that_is_not_found_turns_its_feature_off(self):
        host = self.publish(dotnet_hosts.self_contained)
        runtime = host.with_name("libcoreclr.so")
        runtime.write_bytes(runtime.read_bytes().replace(b"Thread::Suspend", b"Thread::suspend")
                            .replace(b"In InternalUnhandled", b"In internalUnhandled"))
        target = self.start([host, "gate", "collect_one=2", "import"])
        listed = self.jitscope("ps", "-p", str(target.await_gate()), "--format", "json").stdout
        self.assertEqual(json.loads(listed)["processes"][0]["lacks"].keys(), {"deaths", "pauses"})

        report = self.finish_watch(self.start_watch([target.pid]), target.finish(), SEGFAULTED)
        self.assert_import_crash(report)
        self.assertEqual([note["code"] for note in report["warnings"]], 2 * ["probe-missing"])
        self.assertNotIn("gc.0", [event["id"] for event in report["events"]])
