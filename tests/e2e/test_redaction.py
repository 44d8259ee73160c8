"""A secret in an argument, a message, a path or a name is looked for in all that a watcher gives out."""

import json
import re
import shutil

from support.case import SEGFAULTED, MonoCase
from support.java import JDK_17
from support.java_case import JavaCase
from support.report import crashed_thread, main_thread, names
from support.server import LISTEN, Server
from support.targets import MONO_6_8, SOURCES, native

# What the targets have for an exception's messages, a method's argument and a thread's name.
SECRETS = {"messages": "order 17|bad digit", "args": r"long tail|caf.+\[31m|hunter2", "paths": f"top-secret|{SOURCES}",
           "names": r"order-queue|Shop\.|Target|fault_write|libsteps"}


class Outputs:
    def watch_all_outputs(self, command, *flags, trace="output=all.trc,maximal=all,print=all,external=all"):
        """The text of each way out, for a command that has a gate before its end."""
        hook = self.folder / "hook"
        hook.write_text('#!/bin/sh\ncat "$1" >hooked\n')
        hook.chmod(0o755)
        bystander = self.start([native(), "gate"])
        target = self.start(command)
        watcher = self.start_watch([target.await_gate(), bystander.await_gate()], *LISTEN, *flags,
                                   "--log-format", "json", "--on-crash", hook, "--trace", trace)
        server = Server.of(watcher)
        server.await_process(target.pid)
        routes = ["/metrics", "/api/v1/processes", *(f"/api/v1/processes/{target.pid}/{part}" for part in (
            "counters", "history", "threads", "threads?format=text"))]
        outputs = {route: server.request(route).text for route in routes}
        target.finish()
        watcher.await_output(lambda: watcher.stdout)
        for route in "/api/v1/crashes", f"/api/v1/crashes/{json.loads(watcher.stdout)['id']}":
            outputs[route] = server.request(route).text
        outputs["recorder"] = self.jitscope("trace", "show", "--watcher", str(watcher.pid)).stdout
        bystander.finish()
        self.assert_status(watcher.wait(), 0)
        files = [*self.report_files(), self.folder / "hooked", self.folder / "all.trc"]
        return outputs | {"stdout": watcher.stdout, "stderr": watcher.stderr} | {
            path.name: path.read_bytes().decode(errors="replace") for path in files}

    def leaks(self, outputs, kind):
        return {name: re.search(f".{{0,40}}({SECRETS[kind]})", text)[0] for name, text in outputs.items()
                if re.search(SECRETS[kind], text)}


class Mono(Outputs, MonoCase):
    mono = MONO_6_8

    def command(self):
        folder = shutil.copytree(self.mono.assembly().parent, self.new_folder() / "top-secret")
        return [self.mono.program, folder / "Target.exe", "workers=1", "gate", "workers=1", "throw", "hunter2"]

    def test_each_kind_goes_by_itself_and_takes_no_other(self):
        for redacted, gone in ((None, ""), ("messages", "messages"), ("Paths, args", "paths"),
                               ("names", "messages paths names")):
            with self.subTest(redacted):
                outputs = self.watch_all_outputs(self.command(), *(("--redact", redacted) if redacted else ()))
                for kind in "messages", "paths", "names":
                    self.assertEqual(bool(self.leaks(outputs, kind)), kind not in gone, (kind, self.leaks(outputs, kind)))
                self.assertEqual(self.leaks(outputs, "args"), {})
                (report,) = self.reports()
                self.assertEqual("Shop.Faults:Throw ()" in names(crashed_thread(report)), "names" not in gone)
                self.assertIn(f'service="{report["process"]["service"]}"', outputs["/metrics"])

    def test_arguments_of_a_traced_method(self):
        for flags in (), ("--redact", "args"):
            with self.subTest(flags):
                run = self.start_run(self.mono.traced_command("describe", "gate"), *flags, "--trace",
                                     "print=mt,maximal=mt,output=all.trc,methods=*.describe(),"
                                     "trigger=method{*.describe,javadump},trigger=tpnid{mt.1,snap}")
                run.await_gate()
                shown = self.jitscope("trace", "show", "--watcher", str(run.pid)).stdout
                run.finish()
                files = [self.folder / "all.trc", *self.store.glob("*/*.*")]
                texts = [run.stderr, shown, *(path.read_bytes().decode(errors="replace") for path in files)]
                self.assertGreaterEqual(len(texts), 5)
                self.assertTrue(all("describe" in text for text in texts))
                self.assertEqual(["1099511627776" in text for text in texts], [not flags] * len(texts))
        self.assertEqual(main_thread(self.reports()[0])["registers"].keys(), {"ip", "sp"})

    def test_a_report_that_was_stored_whole_is_shown_redacted(self):
        self.start_run(self.command()).finish()
        shown = {form: self.show("--format", form, "--all", "--redact", "messages,paths")
                 for form in ("text", "json", "mono", "sentry")}
        self.assertEqual((self.leaks(shown, "messages"), self.leaks(shown, "paths")), ({}, {}))
        self.assertIn("redacted: messages,paths", shown["text"])
        self.assertIn("Target.cs", shown["text"])

    def test_what_cannot_be_redacted_is_refused(self):
        for kinds, flags in (("paths", ["--jitdump", "dumps"]), ("names", ["--perf-map"]),
                             ("names", [*LISTEN, "--metrics-raw", "*"]),
                             ("names", ["--trace", "print=mt,methods=*"]),
                             ("args", ["--trace", "trigger=tpnid{gc.0,coredump}"])):
            with self.subTest(flags):
                self.assert_one_line_error(self.start_run(["true"], "--redact", kinds, *flags), 125,
                                           "gives out what --redact keeps back")
        for kinds in "secrets", "", ",":
            self.assert_one_line_error(self.start_run(["true"], "--redact", kinds), 125, "args, messages")
        self.crash([native(), "fault_write"], SEGFAULTED, "--redact", "all", "--private")


class Java(Outputs, JavaCase):
    jdk = JDK_17

    def test_arguments_and_class_path(self):
        command = self.jdk.command("gate", "load=fault_write", flags=[
            "-Dpassword=hunter2", "-Dsun.boot.library.path=/top-secret"])
        outputs = self.watch_all_outputs(command, "--redact", "args,paths", trace="output=all.trc")
        self.assertEqual((self.leaks(outputs, "args"), self.leaks(outputs, "paths")), ({}, {}))
        self.assertIn("sun.gc.collector.0.invocations", next(text for name, text in outputs.items()
                                                              if name.endswith("counters")))
