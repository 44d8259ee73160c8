"""`watch --all` and `--cgroup`: containers, OOM kills, lifetimes and the config file. See host.sh."""

import functools
import json
import re

from guest_case import GuestCase, scenario
from support.case import IMPORT_STACK
from support.java_case import LOAD_STACK, MAIN, WORKER, WORKER_STACK
from support.report import crashed_thread, main_thread, thread_where
from support.targets import MONO_6_8

MIB = 1 << 20


class Host(GuestCase):
    @classmethod
    def setUpClass(cls):
        loader = MONO_6_8.embedded_command("gated", linked=False)
        cls.boot(scenario("host.sh", loader=loader, assemblies=[MONO_6_8.assembly().parent]),
                 MONO_6_8.library)

    @classmethod
    @functools.cache
    def all_reports(cls, store):
        return cls().reports_in(store)

    def pid(self, name):
        return int(self.text(f"{name}.pid"))

    def reports_where(self, store="all", **fields):
        return [report for report in self.all_reports(store) if fields.items() <= report["process"].items()]

    def report_where(self, store="all", **fields):
        found = self.reports_where(store, **fields)
        self.assertEqual(len(found), 1, self.text(f"{store}.log")[:4000])
        return found[0]

    def report_of(self, name, store="all"):
        return self.report_where(store, pid=self.pid(name))

    def contained(self, digit):
        report = self.report_where(container_id=64 * digit)
        unit = f"docker-{64 * digit}.scope"
        self.assert_fields(report["process"], ns_pid=1, unit=unit, cgroup=f"/system.slice/{unit}")
        self.assertGreater(report["process"]["pid"], self.pid(f"container-{digit}"))
        self.assert_complete(report)
        return report

    def assert_mono_worker(self, report):
        self.assert_calls(thread_where(report, name=WORKER), ("Shop.Workers:Wait ()", "wait"))

    def test_mono_as_pid_1_with_its_files_on_a_volume(self):
        report = self.contained("1")
        self.assert_fields(report["process"], service="Target.exe", exe="/usr/bin/mono")
        self.assert_top(crashed_thread(report), *IMPORT_STACK)
        self.assert_mono_worker(report)

    def test_jvm_as_pid_1_in_a_user_namespace(self):
        report = self.contained("2")
        self.assert_fields(report["cause"], kind="fault", address="0x10")
        self.assert_calls(crashed_thread(report), ("fault_write", "fault-write"), *LOAD_STACK, MAIN)
        self.assert_calls(thread_where(report, name=WORKER), *WORKER_STACK)

    def test_native_program_whose_mounts_go_with_it(self):
        self.assert_top(crashed_thread(self.contained("5")), ("fault_write", "fault-write"))

    def assert_cgroup_oom(self, report, limit):
        oom, cgroup = report["oom"], report["oom"]["cgroup"]
        self.assert_fields(report["cause"], kind="oom-kill", signal="SIGKILL", sender=None)
        self.assert_fields(oom, limit="cgroup", limit_bytes=limit)
        self.assertEqual(cgroup["path"], report["process"]["cgroup"])
        self.assertAlmostEqual(cgroup["usage_bytes"], limit, delta=2 * MIB)
        self.assertAlmostEqual(cgroup["anonymous_bytes"], report["memory"]["anonymous_bytes"], delta=4 * MIB)
        # The volume and the overlay's upper layer are all the shared memory, and there is no disk.
        self.assertTrue(50_000 < cgroup["shared_bytes"] < 4 * MIB, cgroup)
        self.assertLess(cgroup["file_bytes"], MIB)
        self.assertTrue(all(oom["runtime"][part] for part in ("heap_bytes", "metadata_bytes", "code_bytes")))
        self.assertLess(oom["trend"][0]["resident_bytes"], report["memory"]["resident_bytes"])
        self.assertTrue(report["counters"])
        self.assertIn("gc.0", [event["id"] for event in report["events"]])

    def test_mono_whose_native_memory_passes_its_limit(self):
        report = self.contained("3")
        self.assert_cgroup_oom(report, 100 * MIB)
        self.assert_calls(main_thread(report), ("swell", None), ("Shop.Program:Main (string[])", "managed-main"))
        self.assert_mono_worker(report)
        self.assertGreater(report["oom"]["unexplained_bytes"], 50 * MIB)

    def test_jvm_whose_heap_passes_its_limit(self):
        report = self.contained("4")
        self.assert_cgroup_oom(report, 150 * MIB)
        self.assert_calls(thread_where(report, name="main"), ("shop.Faults.hoard", "java-hoard"), MAIN)
        self.assert_calls(thread_where(report, name=WORKER), *WORKER_STACK)
        self.assertGreater(report["oom"]["runtime"]["heap_bytes"], 100 * MIB)
        self.assertLess(report["oom"]["unexplained_bytes"], 30 * MIB)

    def test_native_program_that_takes_the_hosts_memory(self):
        report = self.report_of("hog")
        self.assert_fields(report["cause"], kind="oom-kill")
        self.assert_fields(report["oom"], limit="host", trend=None, runtime=None)
        self.assertTrue(900 * MIB < report["oom"]["limit_bytes"] <= 1024 * MIB)
        self.assert_calls(main_thread(report), ("swell", None), ("main", "main"))
        self.assertEqual(len(report["threads"]), 3)
        self.assert_complete(report)

    def test_sigkill_is_no_oom_kill_and_a_native_programs_gives_no_report(self):
        self.assertEqual(self.reports_where(pid=self.pid("sent")), [])
        report = self.report_of("execer")
        self.assert_fields(report["cause"], kind="killed")
        self.assertNotIn("oom", report)

    def test_native_assertion_has_its_message(self):
        cause = self.report_of("assertion")["cause"]
        self.assert_fields(cause, kind="assertion", sender=None)
        self.assertIn("Assertion", cause["message"])

    def test_native_handler_that_raises_its_signal_again(self):
        self.assert_calls(crashed_thread(self.report_of("raiser")), ("fault_write", "fault-write"))

    def test_runtime_that_ran_before_the_watcher(self):
        report = self.report_of("early")
        self.assert_fields(report["process"], unit="shop.service", container_id=None)
        self.assert_top(crashed_thread(report), *IMPORT_STACK)
        self.assert_complete(report)

    def test_runtime_that_dies_at_once(self):
        self.assert_calls(crashed_thread(self.report_of("brief")), ("fault_write", "fault-write"),
                          ("Shop.Program:Main (string[])", "managed-main"))

    def test_fork_without_an_exec(self):
        (report,) = [report for report in self.all_reports("all")
                     if report["cause"]["kind"] == "unhandled-exception"]
        self.assertGreater(report["process"]["pid"], self.pid("forker"))
        self.assert_top(crashed_thread(report), ("Shop.Faults:Throw ()", "throw"))

    def test_runtime_that_is_loaded_late(self):
        self.assert_top(crashed_thread(self.report_of("loader")), *IMPORT_STACK)

    def test_exec_from_a_thread(self):
        self.assert_mono_worker(self.report_of("execer"))

    def test_files_that_are_deleted_under_another_users_process(self):
        report = self.report_of("deleted")
        self.assert_fields(report["process"], uid=1000)
        self.assert_top(crashed_thread(report), *IMPORT_STACK)

    def test_a_pid_that_is_used_again(self):
        self.assertEqual(self.pid("old-pid"), self.pid("new-pid"))
        self.assertEqual(len(self.reports_where(pid=self.pid("old-pid"))), 2)

    def test_50_crashes_at_once(self):
        found = self.reports_where(service="crowd")
        self.assertEqual(len({report["process"]["pid"] for report in found}), 50)
        for report in found:
            self.assert_top(crashed_thread(report), ("fault_write", "fault-write"))

    def test_nothing_else_is_reported_and_all_is_let_go(self):
        self.assertEqual((len(self.all_reports("all")), self.text("all.status")), (67, "0\n"))
        self.assertEqual(self.text("descriptors").count("mnt:"), 1, "only the host's own root")
        self.assertNotRegex(self.text("descriptors"), r"/app/|doomed|libjvm")

    def test_the_features_work_for_the_host(self):
        self.assertRegex(self.text("metrics"), r'(?m)^mono_\w+\{service="shop"')
        self.assertRegex(self.text("all.log"), r"count exception\.0 +\d")
        for digit in "1234":
            self.assertIn(f"jit-{self.contained(digit)['process']['pid']}.dump", self.text("dumps"))

    def test_a_second_watcher_of_the_host_is_refused(self):
        self.assertEqual(self.text("second"), "1\n")
        self.assertIn("another 'watch --all'", self.text("second.log"))

    def test_ps_top_and_a_dry_run_list_the_runtime(self):
        for name in "ps.json", "top.json":
            (process,) = json.loads(self.text(name))["processes"]
            self.assert_fields(process, pid=self.pid("early"), service="shop")
        self.assertRegex(self.text("dry.log"), rf"{self.pid('early')} .* shop.service .* be left alone")

    def test_exclusions_hold_through_a_failed_reload_and_change_with_a_good_one(self):
        for name in "secret", "kept", "omitted":
            self.assertEqual(self.reports_where(pid=self.pid(name)), [], name)
        self.report_of("freed")
        self.assertIn("jitscope.conf, line 2: unknown setting 'colour'", self.text("all.log"))
        self.assertEqual(re.findall(r"the change of '(\S+)' needs a restart", self.text("all.log")), ["listen"])

    def test_a_cgroup_has_those_that_are_in_it_when_they_die(self):
        self.assertEqual({report["process"]["pid"] for report in self.all_reports("cgroup")},
                         {self.pid(name) for name in ("insider", "mover", "stored")})
        self.assert_complete(self.report_of("mover", "cgroup"))

    def test_a_full_disk_leaves_the_bare_crash_in_the_log_and_no_file(self):
        self.assertRegex(self.text("cgroup.log"), r"No space left on device\nCRASH  native: abort in .*\nCRASH ")
        self.assertEqual({path for path in self.results if path.startswith("cgroup/")}, set(self.stored("cgroup")))
