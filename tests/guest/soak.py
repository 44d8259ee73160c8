"""The daemon under a crash loop, many short processes, and `kill -9`. See soak.sh and kills.sh."""

import json

from guest_case import GuestCase, scenario


class Soak(GuestCase):
    limit_s = 2400

    @classmethod
    def setUpClass(cls):
        cls.boot(scenario("soak.sh"))

    def test_a_crash_loop_stays_within_the_cap_and_evicts_no_other_service(self):
        self.assertEqual(self.text("loop.log").count("\nCRASH  looper"), 1010)
        self.assertTrue(200 << 10 < sum(map(len, self.stored("loop").values())) <= 256 << 10)
        self.assertEqual([report["process"]["service"] for report in self.reports_in("loop")].count("rare"), 1)

    def test_the_rate_limit_counts_what_it_drops(self):
        self.assertEqual({group["key"]: group["dropped"] for group in json.loads(self.text("groups.json"))},
                         {"rare": 0, "looper": 100})

    def test_10000_short_processes_leave_nothing_behind(self):
        before, after = (list(map(int, self.text(name).split())) for name in ("before", "after"))
        self.assertEqual(after[:2], before[:2])
        self.assertLess(after[2], before[2] + 512)


class Kills(GuestCase):
    limit_s = 1200

    @classmethod
    def setUpClass(cls):
        cls.boot(scenario("kills.sh"))

    def test_a_killed_daemon_harms_no_target_and_restarts_cleanly(self):
        self.assertEqual(self.text("statuses"), "7\n7\n")
        for name in "round-1", "round-2", "round-3", "restarted":
            self.assertRegex(self.text(f"{name}.log"), "^jitscope: ready")
        self.assertNotIn("another", self.text("early.log"))
        self.assertEqual([report["cause"]["kind"] for report in self.reports_in("killed")].count("abort"), 1)
        self.assertEqual({path for path in self.results if path.startswith("killed/")}, set(self.stored("killed")))
