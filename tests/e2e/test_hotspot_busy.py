"""HotSpot's threads, caught at any instruction: a stack is true, or says that it is cut short."""

from support.java_case import JavaCase, each_jdk
from support.report import frames, listing, place
from support.targets import marked_line

LOOKS = 3
WHOLE_SHARE = 0.9
BUSY_THREADS = 24

# Busy.java's calls from the outermost on, with the marker of the line of each.
RING = (("shop.Busy.first", "busy-first"), ("shop.Busy$Link.second", "busy-second"),
        ("shop.Busy.third", "busy-third"), ("shop.Busy.fourth", "busy-fourth"))
CALLS = (("shop.Busy.run", "busy-run"), *RING * 3, ("shop.Busy.first", None), ("shop.Busy.work", None))

# Interpreted and compiled methods then call each other through adapters.
MIXED = ("-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,shop.Busy::third",
         "-XX:CompileCommand=dontinline,shop.Busy::*")


@each_jdk()
class Busy(JavaCase):
    def assert_true_stack(self, thread):
        ours = [frame for frame in reversed(frames(thread))
                if frame.get("name", "").startswith("shop.") and not frame.get("hidden")]
        self.assertEqual([frame["name"] for frame in ours], [name for name, _ in CALLS[:len(ours)]],
                         listing(thread))
        for frame, (_, marker) in zip(ours[:-1], CALLS):
            if marker:
                self.assertEqual(place(frame), marked_line(marker), listing(thread))
        for frame in frames(thread):
            self.assertTrue(frame["kind"] != "managed" or "name" in frame, listing(thread))

    def assert_stacks(self, *flags):
        target = self.start(self.jdk.busy_command(*flags))
        target.await_output(lambda: "busy" in target.stdout)
        reports = []
        for _ in range(LOOKS):
            with target.stopped():
                reports.append(self.summary("-p", target.pid))
        reports.append(self.watch_kill(target))

        # A JVM that is stopped in a collection gives no names.
        threads = [thread for report in reports for thread in report["threads"]]
        tids = {thread["tid"] for thread in threads if thread["name"].startswith("busy-")}
        threads = [thread for thread in threads if thread["tid"] in tids]
        self.assertEqual(len(threads), BUSY_THREADS * len(reports))
        cut = [thread for thread in threads
               if "incomplete" in thread or any(frame["kind"] == "gap" for frame in thread["frames"])]
        for thread in threads:
            if thread not in cut:
                self.assert_true_stack(thread)
        self.assertLessEqual(len(cut), (1 - WHOLE_SHARE) * len(threads),
                             "\n".join(map(listing, cut)))

    def test_interpreted(self):
        self.assert_stacks("-Xint")

    def test_compiled(self):
        self.assert_stacks()

    def test_mixed(self):
        self.assert_stacks(*MIXED)
