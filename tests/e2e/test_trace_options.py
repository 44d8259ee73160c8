"""The option language: what is accepted, what it adds up to, and what is refused before the start."""

import re

from support.case import Case
from support.targets import MONO_6_8
from support.trace_case import TraceCase, counts, on, printed

# The forms that OpenJ9's manual of -Xtrace shows, and what is wrong with each here, if anything.
FORMS = {
    "maximal=all{level1},exception=j9mm{gclogger}": None,
    "maximal=all{level2}": None,
    "maximal=all": None,
    "minimal={all},minimal={!j9vrb,j9trc}": "'j9vrb' is a part of OpenJ9's own VM",
    "maximal={j9bcu{entry},j9bcu{exit}}": None,
    "maximal=j9mm,maximal=!j9mm.20-30": "numbers mean nothing here",
    "print=j9prt.5-15": "'j9prt' is a part of OpenJ9's own VM",
    "count=j9trc": "'j9trc' is a part of OpenJ9's own VM",
    "external={all{entry},all{exit}}": None,
    "maximal={all{level5}}": None,
    "maximal={j9mm{L2},j9trc,j9bcu{level9},all{level1}}": "'j9trc' is a part",
    "print={all},print={!j9trc{l5},j9mm{l6}}": "'j9trc' is a part",
    "count=all{L1}": None,
    "maximal={all{level5},j9mm{L9}}": None,
    "minimal={all{l6}},minimal={!j9vrb,j9trc{entry},j9trc{exit}}": "'j9vrb' is a part",
    "buffers=2m": None,
    "buffers=2mdynamic": None,
    "buffers={128k,nodynamic}": None,
    "buffers=128k,nodynamic": None,
    "count=all{level1},count=j9mm{gclogger}": None,
    "exception.output=/u/traces/exception.trc,maximal": None,
    "exception.output={except,2m},maximal": None,
    "exception.output=traceout.%d.trc,maximal": None,
    "exception.output=tracefrompid%p.trc,maximal": None,
    "exception.output=traceout.%t.trc,maximal": None,
    "methods={java/lang/String.concat()},print=mt,maxstringlength=80": None,
    "methods={java/lang/*,java/util/*},print=mt": None,
    "print=mt,methods=*.*": None,
    "iprint=mt,methods=*.*": None,
    "methods={ReaderMain.*,java/lang/String.*},print=mt": None,
    "methods=ReaderMain.*(),print=mt": None,
    "methods=com/ibm/socket/*.*(),print=mt": None,
    "methods={Widget.*(),common/*},print=mt": None,
    "methods={ArticleUI.*,!ArticleUI.get*},print=mt": None,
    "print=mt,methods={java/lang/String.substring}": None,
    "print=mt,methods={java/lang/String.<init>}": None,
    "methods={java/lang*.*},iprint=mt": None,
    "none": None,
    "output=/u/traces/gc.problem,maximal=j9gc": None,
    "output={trace,2m},maximal=j9gc": None,
    "output={gc#.trc,10m,3},maximal=j9gc": None,
    "output=traceout.%d.trc,maximal=j9gc": None,
    "output=tracefrompid%p.trc,maximal=j9gc": None,
    "output=traceout.%t.trc,maximal=j9gc": None,
    "maximal=j9shr": "'j9shr' is a part",
    "print=tpnid(j9vm.23-25)": "'j9vm' is a part",
    r"properties=c:\trc\gc\trace.props": "cannot read .*No such file",
    "resume": None,
    "suspend": None,
    "resumecount=3": None,
    "suspendcount=3": None,
    "what": None,
    "trigger=method{java/lang/String.getBytes,javadump}": None,
    "trigger=method{java/lang/String.getBytes,sysdump}": None,
    "trigger=method{java/lang/Thread.<init>,javadump}": None,
    "trigger=method{java/lang/Thread.<clinit>,javadump}": None,
    "trigger=method{java/lang/String.getBytes,javadump,,1000,2}": None,
    "trigger=method{java/lang/String.*,resumethis,suspendthis}": None,
    "trigger=method{*.error*,resume}": None,
    "suspend,trigger=method{HelloWorld.main,resume,suspend}": None,
    "print=mycomponent.1,trigger=tpnid{mycomponent.1,jstacktrace}": "unknown component 'mycomponent'",
    "maximal=mt,output=trc.out,methods={mycompany/mypackage/Sample.code},"
    "trigger=method{mycompany/mypackage/Sample.code,jstacktrace}": None,
}

# The mark belongs under the character after the "|".
BAD = {
    "print=|{gc,jit": "unmatched brace",
    "print=gc|}": "unmatched brace",
    "print=gc,|,what": "an option is empty",
    "print=gc,|": "an option is empty",
    "|": "an option is empty",
    "-Xtrace:what,|pritn=gc": "unknown option 'pritn'",
    "print=gc,|jit": "a value with commas goes in braces",
    "print={gc,|garbage}": "unknown component 'garbage'",
    "print={gc,|}": "component or a tracepoint id is missing",
    "print=gc{|verbose}": "unknown group, type or level 'verbose'",
    "print=all{level|10}": "from 0 to 9",
    "print=|gc.7": "there is no tracepoint gc.7",
    "print=thread.2-|1": "the end of a range",
    "print=|": "print needs a value",
    "suspend=|1": "takes no value",
    "trigger=tpnid{gc.0,|explode}": "unknown action 'explode'",
    "trigger=method{a.b,|ceedump}": "ceedump exists only on z/OS",
    "trigger=tpnid{gc.0,|sleep}": "sleep works only in a method trigger",
    "trigger=tpnid{thread.0,|jstacktrace}": "jstacktrace cannot work here",
    "trigger=|method{a.b}": "has no action",
    "trigger=tpnid{gc.0,snap,|soon}": "the delay count takes a number",
    "trigger=tpnid{gc.0,snap,1,2,|3}": "a field too many",
    "trigger=|!tpnid{gc.0}": "no such trigger to take back",
    "methods=a.b|(I)V": "not by its signature",
    "buffers=|12q": "from 2k to 16m",
    "buffers=|99999999999999999999k": "from 2k to 16m",
    "output={f,|10}": "a size of 64k or more",
    "output={|f,1m,3}": "needs a #",
    "output={f#,1m,|37}": "from 2 to 36",
    "sleeptime=|long": "a time such as",
    "stackdepth=|0": "from 1 to 99999",
    "suspendcount=1,|resumecount=1": "exclude each other",
    "methods=caf\u00e9/\u4e16.*,|nope=1": "unknown option",
    256 * "what," + "|what": "too many options; the limit is 256",
    "methods={" + 32 * "a.b," + "|c.d}": "too many method patterns; the limit is 32",
}


class Language(Case):
    needs_bpf = False

    def attempt(self, *options):
        """`help` ends the command once all else has been read."""
        flags = [word for option in (*options, "help") for word in ("--trace", option)]
        return self.start(self.run_command(["touch", "started"], *flags)).finish()

    def test_the_forms_in_openj9s_manual_are_accepted_or_refused_with_the_reason(self):
        for form, reason in FORMS.items():
            with self.subTest(form):
                run = self.attempt(f"-Xtrace:{form}")
                self.assert_status(run, 125 if reason else 0)
                self.assertRegex(run.stderr, reason or "^$")

    def test_bad_options_are_refused_before_the_start_with_the_place_marked(self):
        for marked, reason in BAD.items():
            with self.subTest(marked[:60]):
                before, _, after = marked.partition("|")
                run = self.start(self.run_command(["touch", "started"], "--trace", before + after)).finish()
                self.assert_status(run, 125)
                message, text, mark = run.stderr.splitlines()
                self.assertIn(reason, message)
                wide = before.count("\u4e16")
                self.assertEqual(text[len(mark) - 1 - wide:], after)
                self.assertEqual(mark.strip(), "^")
        self.assertFalse((self.folder / "started").exists())

    def test_help_names_each_option_and_starts_nothing(self):
        text = self.attempt().stdout
        for option in ("maximal minimal exception print iprint external count none output buffers "
                       "exception.output methods trigger stackdepth stackcompressionlevel sleeptime "
                       "suspend resume resumecount suspendcount properties what").split():
            self.assertRegex(text, rf"[ ;]{re.escape(option)}[=\[, ]")
        self.assertFalse((self.folder / "started").exists())

    def test_a_bad_properties_file_is_refused_with_its_line(self):
        file = self.folder / "t.properties"
        for content, reason in ((b"# one\r\n\r\nprint=nonsense\r\n", "t.properties, line 3: unknown component"),
                                (b"properties=t.properties\n", "cannot name another"),
                                (b"print=gc\0", "it is not text"), (b"#" * 70000, "limit of 64 KiB")):
            file.write_bytes(content)
            self.assertIn(reason, self.attempt("properties=t.properties").stderr)
        self.assertIn("limit of 64 KiB", self.attempt("properties=/dev/zero").stderr)

    def test_flags_that_cannot_work_together_are_refused(self):
        for flags, reason in ((["--trace", "external=gc"], "needs --listen"),
                              (["--private", "--trace", "output=f"], "--private forbids"),
                              (["--snapshot-on", "pause"], "as in 'pause>200ms'"),
                              (["--snapshot-on", "pause>200"], "as in 'pause>200ms'")):
            self.assert_one_line_error(self.start(self.run_command(["true"], *flags)), 125, reason)


class Settings(Case):
    def what(self, *options):
        flags = [word for option in (*options, "what") for word in ("--trace", option)]
        run = self.start_run(["true"], *flags).finish()
        self.assert_status(run, 0)
        return re.findall(r"(?m)^jitscope:   (.*)$", run.stderr)[1:]

    def test_the_default_is_level_1_and_the_collections_in_the_exception_buffer(self):
        self.assertEqual(self.what(), ["maximal={gc,safepoint.2,thread,signal.0}", "exception={gc}",
                                       "buffers={16k,dynamic}"])

    def test_options_add_up_from_left_to_right_in_any_letter_case(self):
        self.assertEqual(self.what("-XTRACE:NONE,Count=ALL{L4}", "count={!jit,Thread.0-1},count=jit.1",
                                   "count=!all{level3},print=all{exception},iprint=MT{Throw}",
                                   "minimal=all{pauses},maximal=tpnid(gc.0),none=signal")[:-1],
                         ["maximal={gc}", "minimal={safepoint.2}", "print={exception}", "iprint={mt.2}",
                          "count={gc,safepoint,thread.2}"])

    def test_a_trigger_can_be_taken_back(self):
        self.assertEqual(self.what("none,trigger=tpnid{gc.0,snap},group{pauses,javadump,1,2},tpnid{gc.0,abort}",
                                   "trigger=method{a.b,snap},trigger={!method{a.b},!tpnid{GC.0,ABORT}}")[:-1],
                         ["trigger=tpnid{gc.0,snap}", "trigger=group{pauses,javadump,1,2}"])

    def test_a_properties_file_may_be_as_an_editor_saved_it(self):
        text = "// Ours\r\n\r\n  NONE \r\n# more\r\nprint = {gc, jit}  # these\r\nbuffers=128k,nodynamic"
        for encoding in "utf-8-sig", "utf-16":
            (self.folder / "IBMTRACE.properties").write_bytes(text.encode(encoding))
            self.assertEqual(self.what("properties,none=jit"), ["print={gc}", "buffers={128k,nodynamic}"])


@on(MONO_6_8)
class Effects(TraceCase):
    def test_count_counts_and_print_prints_only_what_is_selected(self):
        run = self.trace("count={mt,!mt.1},print=mt{exit},none=mt.1,methods=*.price", "orders=100")
        self.assertEqual(counts(run), {"mt.0": 100, "mt.2": 10})
        self.assertEqual([(line.id, line.indent) for line in printed(run)], 10 * [("mt.2", 0)])

    def test_a_selection_with_no_effect_gets_a_hint(self):
        self.assertIn("methods= only selects", self.trace("methods=*.quote", "quotes").stderr)
        self.assertIn("mt has no events until methods=", self.trace("print=mt", "quotes").stderr)
