"""`make install` and the Debian package: what they put where, and that it works from there."""

import json
import os
import re
import shutil
import subprocess

from support.case import SEGFAULTED, Case, require
from support.process import tool
from support.targets import JITSCOPE, ROOT, native

COMMANDS = re.findall(r'\{ "(\w+)", cmd_', (ROOT / "user/main.c").read_text())
OUTSIDE_MAKE = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}


class InstalledCase(Case):
    def setUp(self):
        for name in "dh", "lintian", "man", "systemd-analyze", "zsh":
            require(shutil.which(name), f"{name} is not installed; see `make deps`")
        super().setUp()

    def make(self, *arguments, **variables):
        result = subprocess.run(["make", "-C", ROOT, *arguments], env=OUTSIDE_MAKE | variables,
                                capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, result.stdout[-2000:] + result.stderr)

    def assert_captures(self, program):
        run = self.start([program, "run", "--dir", self.store, "--", native(), "fault_write"])
        return self.finish_crash(run, SEGFAULTED)


class MakeInstall(InstalledCase):
    def setUp(self):
        super().setUp()
        self.root = self.new_folder()
        self.prefix = self.root / "opt/js"
        self.install("install")

    def install(self, target):
        self.make(target, "-o", JITSCOPE, f"JITSCOPE={JITSCOPE}", f"BUILD={self.folder}/build",
                  f"DESTDIR={self.root}", "PREFIX=/opt/js")

    def test_it_works_there_and_an_edited_config_outlasts_it(self):
        self.assert_captures(self.prefix / "bin/jitscope")
        config = self.prefix / "etc/jitscope.conf"
        self.assertRegex(config.read_text(), "(?m)^snapshot-on = SIGTERM")
        config.write_text(re.sub(r"(?m)^# ([a-z-]+ =)", r"\1", config.read_text()))
        self.jitscope("watch", "--config", config, "--check-config")
        self.install("install")
        self.install("uninstall")
        self.assertEqual([path for path in self.root.rglob("*") if path.is_file()], [config])
        self.assertRegex(config.read_text(), "(?m)^redact")

    def test_systemd_has_nothing_against_the_unit(self):
        unit = self.prefix / "lib/systemd/system/jitscope.service"
        unit.write_text(unit.read_text().replace("=/opt/js/bin/", f"={self.prefix}/bin/"))
        result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True,
                                env=os.environ | {"MANPATH": str(self.prefix / "share/man")})
        self.assertEqual((result.returncode, result.stdout + result.stderr), (0, ""))

    def test_each_option_is_in_its_man_page_and_is_completed(self):
        self.env["PATH"] = f"{self.prefix}/bin:{os.environ['PATH']}"
        self.assertEqual(len(COMMANDS), 10)
        for command in COMMANDS:
            with self.subTest(command):
                options = set(re.findall(r" (--[a-z][a-z-]+)", self.jitscope(command, "--help").stdout))
                page = subprocess.run(["man", "--warnings", "-l", self.prefix / f"share/man/man1/jitscope-{command}.1"],
                                      capture_output=True, text=True, env=self.env | {"MANWIDTH": "2000"})
                self.assertEqual(page.stderr, "")
                self.assertLessEqual(options, set(re.findall(r"--[a-z-]+", page.stdout)))
                for complete in self.bash_offers, self.zsh_offers:
                    self.assertEqual(complete(command, "--"), options)
        for complete in self.bash_offers, self.zsh_offers:
            self.assertLessEqual(set(COMMANDS), complete(""))
            self.assertIn("sentry", complete("crashes", "show", "--format", ""))

    def bash_offers(self, *words):
        return set(tool("bash", "-c", '. "$0"; COMP_WORDS=(jitscope "$@"); COMP_CWORD=$#; _jitscope; echo "${COMPREPLY[@]}"',
                        self.prefix / "share/bash-completion/completions/jitscope", *words, env=self.env).split())

    def zsh_offers(self, *words):
        """compadd works only in an editor's widget, so here it prints."""
        return set(tool("zsh", "-fc", 'fpath=($0); autoload _jitscope; compadd() { print -- ${(P)2} }; '
                        'words=(jitscope "$@"); CURRENT=$#words; _jitscope',
                        self.prefix / "share/zsh/site-functions", *words, env=self.env).split())


class Package(InstalledCase):
    def dpkg(self, *arguments):
        """On an empty /run, the package's scripts find no systemd to start the service in."""
        tool("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /run && exec "$@"', "sh", "dpkg",
             f"--root={self.root}", "--force-depends", "--force-script-chrootless", "--log=/dev/null", *arguments,
             env=os.environ | {"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"})

    def test_it_is_clean_captures_a_crash_and_keeps_reports_until_a_purge(self):
        self.make("deb", f"BUILD={self.folder}", DEB_BUILD_OPTIONS="noopt noautodbgsym", DEB_CFLAGS_APPEND="-g0")
        (package,) = self.folder.glob("deb/jitscope_*.deb")
        lintian = subprocess.run(["lintian", "--allow-root", "--fail-on", "error,warning", package],
                                 capture_output=True, text=True)
        self.assertEqual(lintian.returncode, 0, lintian.stdout + lintian.stderr)
        self.assertEqual(f"jitscope {tool('dpkg-deb', '--field', package, 'Version')}",
                         self.jitscope("--version").stdout)

        self.root = self.new_folder()
        for folder in "info", "updates":
            (self.root / "var/lib/dpkg" / folder).mkdir(parents=True)
        self.dpkg("--install", package)
        self.assertTrue((self.root / "etc/systemd/system/multi-user.target.wants/jitscope.service").is_symlink())
        program, self.store = self.root / "usr/bin/jitscope", self.root / "var/lib/jitscope"
        report = self.assert_captures(program)

        tool("dpkg-deb", "--raw-extract", package, self.folder / "next")
        control = self.folder / "next/DEBIAN/control"
        control.write_text(re.sub(r"(?m)^Version: .*", "Version: 99", control.read_text()))
        tool("dpkg-deb", "-Znone", "--build", self.folder / "next")
        self.dpkg("--install", self.folder / "next.deb")
        self.assertEqual(json.loads(tool(program, "crashes", "show", "--dir", self.store, "--format", "json")), report)
        self.dpkg("--remove", "jitscope")
        self.assertEqual((program.exists(), self.reports()), (False, [report]))
        self.dpkg("--purge", "jitscope")
        self.assertFalse(self.store.exists())
