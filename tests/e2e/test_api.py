"""The HTTP server of --listen: its token, its routes and its limits."""

import os
import pty
import re
import signal
import socket
import stat

from support import report as reports
from support.case import ABORTED, KILLED, Case, require
from support.java import JDK_17
from support.process import TIMEOUT_S, wait_until
from support.server import LISTEN, Server
from support.targets import MONO_6_8, native

CONNECTIONS_MAX = 64
STREAMS_MAX = 16


class Tokens(Case):
    def serve(self, *flags):
        run = self.start(self.run_command([native(), "gate"], *LISTEN, *flags))
        return run, Server.of(run)

    def test_all_but_metrics_and_health_need_it(self):
        run, server = self.serve()
        pid = run.await_gate()
        self.assertEqual(stat.S_IMODE((self.store / "token").stat().st_mode), 0o600)
        self.assertNotIn(server.token, run.stderr)
        wrong = server.token[:-1] + "x"
        for path in ("/", "/api/v1/processes", f"/api/v1/processes/{pid}/threads", "/api/v1/crashes",
                     "/api/v1/events", f"/assets/{wrong}/main.js", "/metrics/../api/v1/crashes",
                     f"/?token={wrong}", f"/?token={server.token}x", "/?token=", "/unknown"):
            for headers in {}, {"Authorization": f"Bearer {wrong}"}:
                self.assertEqual(server.request(path, headers).status, 401, path)
        for path in ("/metrics", "/healthz", f"/?token={server.token}",
                     f"/assets/{server.token}/main.js"):
            self.assertEqual(server.request(path, {}).status, 200, path)
        self.assertEqual(self.serve()[1].token, server.token, "a restart changed the token")

    def test_a_file_that_others_could_read_is_not_reused(self):
        _, first = self.serve()
        (self.store / "token").chmod(0o644)
        self.assertNotEqual(self.serve()[1].token, first.token)
        self.assertEqual(stat.S_IMODE((self.store / "token").stat().st_mode), 0o600)

    def test_a_terminal_gets_it_in_the_url(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        run = self.start(["sh", "-c", f'exec "$@" 2>{os.ttyname(theirs)}', "sh",
                          *self.run_command([native(), "gate"], "--listen", "0")])
        run.await_gate()
        line = os.read(ours, 1000).decode()
        port, token = re.search(r"http://127\.0\.0\.1:(\d+)/\?token=(\w{32})\s", line).groups()
        self.assertEqual(Server(int(port), token).request("/").status, 200)
        self.assertFalse((self.store / "token").exists())

    def test_file_as_an_editor_saves_it(self):
        file = self.folder / "secret"
        file.write_bytes(b"\xef\xbb\xbf\r\nk3y+of/twenty=signs!\r\n\r\n")
        _, server = self.serve("--token-file", file)
        self.assertEqual(server.request("/").status, 200)
        self.assertEqual(server.request("/?token=k3y+of/twenty=signs!", {}).status, 200)

    def test_bad_settings_are_named_before_the_command_starts(self):
        taken = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        cases = [(["--listen", address], f"cannot listen on {address}: Address already in use"),
                 (["--metrics-listen", address], "Address already in use"),
                 (["--listen", "127.0.0.1"], "port"), (["--listen", "65536"], "port"),
                 (["--token-file", "secret"], "needs --listen"),
                 (["--metrics-raw", "gc"], "needs --listen"),
                 ([*LISTEN, "--token-file", "absent"], "absent: No such file")]
        for content, words in ((b"\n", "empty"), (b"two words", "one word"), (b"x" * 5000, "4 KB"),
                               ("secret".encode("utf-16"), "UTF-16")):
            file = self.new_folder() / "secret"
            file.write_bytes(content)
            cases.append(([*LISTEN, "--token-file", file], words))
        for flags, words in cases:
            with self.subTest(flags):
                run = self.start_run(["touch", "started"], *flags).finish()
                self.assert_status(run, 125)
                self.assertIn(words, run.stderr)
                self.assertFalse((self.folder / "started").exists())


class Routes(Case):
    def setUp(self):
        require(MONO_6_8.program.exists() and JDK_17.program.exists(),
                "Mono or JDK 17 is not installed; see `make deps`")
        super().setUp()

    def test_from_a_living_process_to_its_crash(self):
        mono = self.start(MONO_6_8.metered_command("throw", "gate", "fault_write"))
        jvm = self.start(JDK_17.metered_command("swordfish", "gate"))
        server = Server.of(self.start_watch([mono.await_gate(), jvm.await_gate()], *LISTEN))
        events = server.events(f"?pid={mono.pid}")

        process = server.get(f"processes/{mono.pid}")["process"]
        self.assert_fields(process, service="Metered.exe", replica=0, state="running", crash=None)
        self.assert_fields(process["vitals"], exceptions=100, heap_used_bytes=None)
        self.assertIn("Mono keeps no", process["unavailable"]["heap_used_bytes"])
        self.assertEqual(server.get(f"processes/{mono.pid}/history")["samples"][0]["exceptions"], 100)
        history = f"processes/{mono.pid}/history"
        wait_until(lambda: len(server.get(history)["samples"]) > 2, lambda: "no history")
        self.assertLessEqual(len(server.get(f"{history}?seconds=1")["samples"]), 2)
        self.assertEqual(server.request(f"/api/v1/{history}?seconds=0").status, 400)

        counters = server.request(f"/api/v1/processes/{jvm.pid}/counters")
        self.assertGreater(counters.json["counters"]["java.threads.live"], 1)
        self.assertIn("sun.rt.javaCommand", counters.json["unavailable"])
        self.assertNotIn("swordfish", counters.text)

        dump = reports.parse(server.request(f"/api/v1/processes/{jvm.pid}/threads").body)
        self.assertIn("shop.Metered.gate", reports.names(reports.thread_where(dump, name="main")))
        self.assertRegex(server.request(f"/api/v1/processes/{mono.pid}/threads?format=text").text,
                         r"^STATE  Metered\.exe")

        (first, listing), (second, sample) = next(events), next(events)
        self.assertEqual((first, second), ("processes", "counters"))
        self.assertCountEqual([each["pid"] for each in listing["processes"]], [mono.pid, jvm.pid])
        self.assertEqual(sample["counters"]["Exceptions thrown"], 100)

        self.assert_fields(server.get("crashes"), total=0, crashes=[])
        self.assert_status(mono.finish(), ABORTED)
        self.assertIn("crashes", (name for (name, _), _ in zip(events, range(TIMEOUT_S))))
        ended = server.await_process(mono.pid, lambda process: "crash" in process)
        self.assertEqual(ended["state"], "ended")
        (crash,) = server.get("crashes")["crashes"]
        self.assert_fields(crash, id=ended["crash"], where="fault_write")
        self.assertEqual(server.get(f"crashes/{crash['id']}")["fingerprint"], crash["fingerprint"])
        self.assertRegex(server.request(f"/api/v1/crashes/{crash['id']}?format=text").text, "^CRASH ")
        self.assertEqual(server.request(f"/api/v1/processes/{mono.pid}/threads").status, 409)

    def test_private_holds_for_thread_dumps(self):
        mono = self.start(MONO_6_8.metered_command("gate"))
        server = Server.of(self.start_watch([mono.await_gate()], *LISTEN, "--private"))
        dump = server.request(f"/api/v1/processes/{mono.pid}/threads")
        self.assertTrue(dump.json["private"])
        self.assertNotIn("Metered", dump.text)


class Limits(Case):
    def setUp(self):
        super().setUp()
        self.run_ = self.start_run([native(), "gate"], *LISTEN)
        self.server = Server.of(self.run_)
        self.pid = self.run_.await_gate()

    def connect(self, request=b""):
        client = self.enterContext(socket.create_connection(("127.0.0.1", self.server.port),
                                                            TIMEOUT_S))
        client.sendall(request)
        return client

    def open_stream(self):
        return self.connect(b"GET /api/v1/events?token=%s HTTP/1.1\r\nHost: x\r\n\r\n"
                            % self.server.token.encode())

    def test_bad_requests(self):
        outside = self.start([native(), "gate"]).await_gate()
        for path, status in ((f"processes/{outside}/threads", 404), (f"events?pid={outside}", 404),
                             ("processes/x", 404), (f"processes/{self.pid}x", 404),
                             ("crashes/0123456789abcdef", 404), ("crashes/..%2ftoken", 404),
                             ("crashes?format=xml", 400), ("nothing", 404)):
            answer = self.server.request(f"/api/v1/{path}")
            self.assertEqual((answer.status, list(answer.json)), (status, ["error"]), path)
        for method in "POST", "PUT", "DELETE":
            self.assertEqual(self.server.request("/api/v1/crashes", method=method).status, 405)
        self.assertEqual(self.server.request("/", body=b"x").status, 400)
        self.assertEqual(self.server.request("/", method="HEAD").status, 200)
        self.assertRegex(self.connect(b"GET /" + b"x" * 16400).recv(100), rb"^HTTP/1\.\d 414 ")

    def test_clients_that_never_read_delay_no_report(self):
        for _ in range(STREAMS_MAX):
            self.assertRegex(self.open_stream().recv(12), rb" 200$")
        self.assertRegex(self.open_stream().recv(12), rb" 503$")
        for _ in range(CONNECTIONS_MAX):
            self.connect(b"GET /met")
        self.assertEqual(self.connect().recv(1), b"")
        os.kill(self.pid, signal.SIGKILL)
        self.finish_crash(self.run_, KILLED)

    def test_a_stream_that_is_closed_frees_its_place(self):
        streams = [self.open_stream() for _ in range(STREAMS_MAX)]
        for stream in streams:
            self.assertRegex(stream.recv(12), rb" 200$")
        streams[0].close()
        wait_until(lambda: self.server.request("/api/v1/events", method="HEAD").status == 200,
                   lambda: "no stream was freed", 0.1)

    def test_the_command_inherits_no_socket(self):
        self.assertEqual(sorted(os.listdir(f"/proc/{self.pid}/fd")), ["0", "1", "2"])
