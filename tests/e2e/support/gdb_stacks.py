"""A gdb script: prints each thread's frames as one line of JSON, keyed by thread id."""

import json

import gdb


def describe(frame):
    described = {"address": hex(frame.pc()), "inlined": frame.type() == gdb.INLINE_FRAME}
    source = frame.find_sal()
    if source.symtab:
        described.update(file=source.symtab.fullname(), line=source.line)
    return described


def stack(thread):
    thread.switch()
    frame = gdb.newest_frame()
    while frame:
        # gdb infers the frames of tail calls from debug information; they are not on the stack.
        if frame.type() != gdb.TAILCALL_FRAME:
            yield describe(frame)
        frame = frame.older()


gdb.execute("set backtrace past-main on")
print(json.dumps({thread.ptid[1]: list(stack(thread))
                  for thread in gdb.selected_inferior().threads()}))
