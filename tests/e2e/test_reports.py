"""The stored file, its views, private mode and fingerprints."""

import json
import socket
import stat
from datetime import datetime, timezone

from support.case import ABORTED, KILLED, SEGFAULTED, Case, MonoCase, each_mono
from support.report import crashed_thread, frames
from support.targets import build_id, build_library, library, marked_line, native, shifted_copy


class Store(Case):
    def test_file_is_private_and_holds_no_environment_or_arguments(self):
        self.env["SECRET"] = "swordfish"
        before = datetime.now(timezone.utc)
        report = self.crash([native(), "nothing=swordfish", "fault_write"], SEGFAULTED)
        (path,) = (self.store / "crashes").iterdir()
        self.assertEqual(path.name, f"{report['id']}.json")
        self.assertEqual(stat.S_IMODE(path.stat().st_mode), 0o600)
        self.assertNotIn("swordfish", path.read_text())
        self.assert_fields(report, format=1, host=socket.gethostname(), private=None)
        crashed = datetime.fromisoformat(report["time"])
        self.assertTrue(before < crashed < datetime.now(timezone.utc), (before, crashed))

    def test_list_and_show(self):
        older = self.crash([native(), "fault_write"], SEGFAULTED)
        self.assert_status(self.start(self.run_command([native(), "call_abort"])).finish(), ABORTED)
        (newer,) = [report for report in self.reports() if report != older]
        ids = [older["id"], newer["id"]]

        listed = self.jitscope("crashes", "list", "--dir", self.store, "--format", "json").stdout
        self.assertCountEqual([entry["id"] for entry in json.loads(listed)], ids)
        text = self.jitscope("crashes", "--dir", self.store).stdout
        self.assertEqual([text.count(id_) for id_ in ids], [1, 1], text)

        for selector, expected in (((), newer), ((older["id"],), older),
                                   ((self.store / f"crashes/{older['id']}.json",), older)):
            self.assert_fields(self.show_report(*selector), **expected)

    def test_empty_list(self):
        self.assert_no_report(self.start_run(["true"]), 0)
        listed = self.jitscope("crashes", "list", "--dir", self.store, "--format", "json")
        self.assertEqual(json.loads(listed.stdout), [])


class Fingerprints(Case):
    def fingerprint(self, program, *steps, status=SEGFAULTED):
        return self.crash([program, *steps], status)["fingerprint"]

    def test_one_bug_across_rebuilds_and_another_bug(self):
        rebuilt = self.copy_of(native())
        build_library(rebuilt.parent, "-O0", source=shifted_copy("steps.c", self.folder))
        original = self.fingerprint(native(), "fault_write")
        self.assertEqual(self.fingerprint(rebuilt, "idle_threads=2", "fault_write"), original)
        self.assertNotEqual(self.fingerprint(native(), "fault_inlined"), original)

    def test_aborts_differ_by_their_callers(self):
        self.assertNotEqual(self.fingerprint(native(), "call_abort", status=ABORTED),
                            self.fingerprint(native(), "fail_assert", status=ABORTED))

    def test_kills_ignore_the_stack(self):
        self.assertEqual(self.fingerprint(native(), "die_now", status=KILLED),
                         self.fingerprint(native(), "in_signal_handler=die_now", status=KILLED))


@each_mono
class Managed(MonoCase):
    def test_first_screen_has_cause_and_crashed_thread(self):
        run = self.start_run(self.mono.command("workers=20", "import"))
        self.finish_crash(run, ABORTED)
        text = self.show()
        screen = "\n".join(text.splitlines()[:24])
        self.assertRegex(screen, r"^CRASH .*SIGSEGV.*write.*0x10")
        self.assertRegex(screen, r"fault_write.*%s:%d\b" % marked_line("fault-write"))
        self.assertRegex(screen, r"Shop\.Orders:Store.*%s:%d\b" % marked_line("store"))
        self.assertIn(screen.splitlines()[0], run.stderr)
        self.assertEqual(text.count("Shop.Workers:Wait"), 1, "equal stacks are not grouped")
        self.assertRegex(text, r"\b20\b.*order-queue-worker")
        self.assertIn("Shop.Workers:Wait", self.show("--all"))

    def assert_no_secrets(self, text):
        for secret in ("Shop", "order-queue", "ledger", "Target.cs", "steps.c", "FailFast",
                       str(self.mono.assembly().parent)):
            self.assertNotIn(secret, text)

    def test_private(self):
        def kept(report):
            return [(frame.get("mvid"), frame.get("token"), frame.get("il_offset"),
                     frame.get("module_offset"))
                    for frame in frames(crashed_thread(report)) if not frame.get("inlined")]

        command = self.mono.command("workers=1", "fail_fast")
        full = self.crash(command, ABORTED)
        stripped_later = self.show_report("--private")
        for view in "text", "json", "mono":
            self.assert_no_secrets(self.show("--private", "--format", view))

        stored = self.crash(command, ABORTED, "--private")
        self.assert_no_secrets(self.report_files()[0].read_text())
        for report in stripped_later, stored:
            self.assert_fields(report, private=True, fingerprint=full["fingerprint"])
            self.assert_fields(report["cause"], kind="assertion", message=None)
            self.assertEqual(kept(report), kept(full))
            self.assertIn(build_id(library()), [each.get("build_id") for each in report["modules"]])

    def test_fingerprint_of_one_bug_across_rebuilds_and_another_bug(self):
        rebuilt = self.mono.compile(self.new_folder(), shifted_copy("Target.cs", self.folder))
        original = self.mono_crash(1, "throw")["fingerprint"]
        self.assertEqual(self.crash([self.mono.program, rebuilt, "throw"], 1)["fingerprint"],
                         original)
        self.assertNotEqual(self.mono_crash(1, "null")["fingerprint"], original)
