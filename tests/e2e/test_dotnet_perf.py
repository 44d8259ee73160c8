"""The code of .NET in jitdump files and in perf, against the runtime's own map."""

import re
from pathlib import Path

from support.dotnet import DotnetCase, each_dotnet
from support.jitdump import read_counts, read_dump
from support.perf import PerfCase, place_of

CHECKSUM = "Shop.Hot.Checksum(Int64 sum, Int32 turns)"
FOR_EVER = "spin=600000"


@each_dotnet()
class Perf(DotnetCase, PerfCase):
    def test_hot_line_from_launch(self):
        record = self.record("--", *self.dotnet.hot_command("spin=1500"))
        self.assert_hot([sample for sample in self.samples() if sample.is_generated], CHECKSUM, "cs-hot")
        self.assertRegex(self.perf("report", "--stdio", "--sort", "sym,srcline"),
                         rf"(?m)^ +\d\d\.\d+% .*{re.escape(CHECKSUM)} +{place_of('cs-hot')}")
        ((written, lost, count),) = read_counts(record.stderr).values()
        self.assertEqual((written, lost), (count, 0))

    def test_lines_despite_samples_in_stubs(self):
        for options in (["-z"], ["-g"]):
            with self.subTest(options):
                record = self.record(*options, "-F", "10000", "--", *self.dotnet.hot_command("calls=200"))
                self.assert_stubs_hide_nothing(record)

    def test_lines_despite_samples_in_stubs_after_a_late_attach(self):
        target = self.start_hot(self.dotnet.hot_command("calls=1", "gate", "calls=600000"))
        self.assert_stubs_hide_nothing(self.record("-F", "10000", "-p", str(target.pid), "--", "sleep", "0.2"))

    def assert_stubs_hide_nothing(self, record):
        samples = self.samples()
        named, generated = (int(count.replace(",", "")) for count in re.search(
            r"([\d,]+) of ([\d,]+) samples in generated code", record.stderr).groups())
        self.assertGreater(generated, named)
        self.assertEqual([sum(module in sample.module for sample in samples)
                          for module in ("/jitted-", "[anon:dotnet]")], [named, generated - named])
        self.assertIn(place_of("cs-calls"),
                      self.perf("report", "--stdio", "--no-children", "-g", "none", "--sort", "srcline"))

    def test_call_graph_after_a_late_attach(self):
        self.env["DOTNET_TieredCompilation"] = "0"
        target = self.start_hot(self.dotnet.hot_command("spin=1", "gate", FOR_EVER))
        self.record("--call-graph", "dwarf", "-F", "200", "-p", str(target.pid), "--", "sleep", "0.5")
        stacks = [re.findall(r"^\s+\w+ (.*)$", stack, re.M)
                  for stack in self.perf("script", "--no-inline", "-F", "ip,sym").split("\n\n")]
        stacks = [stack for stack in stacks if stack[:1] == [CHECKSUM]]
        self.assertGreater(len(stacks), 10)
        for stack in stacks:
            self.assertRegex("\n".join(stack), r"Checksum.*\nShop.Hot.Audit.*\n(.*<Spin>.*\n)?"
                             r"System.Collections.Generic.List`1.ForEach.*\nShop.Hot.Spin.*\nShop.Hot.Main")

    def test_dump_has_each_method_of_the_runtimes_own_map(self):
        self.env |= {"DOTNET_PerfMapEnabled": "3", "DOTNET_PerfMapJitDumpPath": str(self.folder)}
        run = self.start_run(self.dotnet.hot_command("gate", "spin=300", "burst=2000", "churn=4"),
                             "--jitdump", self.dumps)
        pid = run.await_gate()
        self.assert_status(run.finish(), 0)
        theirs = {(int(start, 16), int(size, 16)) for start, size in re.findall(
            r"(?m)^(\w+) (\w+) (?!stub<|GenerateResolveStub|.*\[PreJIT\]).*::.*\[\w+\]$",
            Path(self.folder, f"perf-{pid}.map").read_text())}
        dump = read_dump(self.dump_of(pid))
        self.assertGreater(len(theirs), 2000)
        self.assertEqual(theirs - {(load.start, len(load.code)) for load in dump.loads}, set())
        self.assertEqual([len(dump.named(name)) for name in ("burst1", "phase0", "phase3")], [1, 1, 1])
        written, lost, count = read_counts(run.stderr)[pid]
        self.assertEqual((written, lost), (count, 0))
