// A Mono target for the counters. It runs its arguments as steps; "gate" waits for a line.
using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;
using System.Threading;

static class Metered {
	// From mono-counters.h.
	const int Long = 3, Double = 5, Text = 6, Callback = 0x80, Runtime = 1 << 13, Bytes = 1 << 24,
		Variable = 1 << 30;

	[DllImport ("steps")] static extern void gate ();
	[DllImport ("steps")] static extern void run_step (string step);
	[DllImport ("libc")] static extern IntPtr fopen (string path, string mode);
	[DllImport ("libc")] static extern int fclose (IntPtr file);
	[DllImport ("libc")] static extern int execv (string path, string[] arguments);
	[DllImport ("__Internal")] static extern void mono_counters_dump (int sections, IntPtr file);
	[DllImport ("__Internal")]
	static extern void mono_counters_register_with_size (string name, int type, IntPtr address, int size);

	static void Register (string name, int type, byte[] value)
	{
		IntPtr address = Marshal.AllocHGlobal (value.Length);
		Marshal.Copy (value, 0, address, value.Length);
		mono_counters_register_with_size (name, type | Runtime, address, value.Length);
	}

	static void RegisterOwn ()
	{
		Register ("Orders \"queued\"\n\u001b[31m", Long | Bytes | Variable, BitConverter.GetBytes (1L << 40));
		Register ("Ratio", Double, BitConverter.GetBytes (0.25));
		Register ("Ratio", Double, BitConverter.GetBytes (double.NaN));
		Register ("Region", Text, System.Text.Encoding.UTF8.GetBytes ("north\0"));
		mono_counters_register_with_size ("By callback", Long | Callback | Runtime, (IntPtr) 16, 8);
		mono_counters_register_with_size ("Unmapped", Long | Runtime, (IntPtr) 32, 8);
	}

	// What --stats prints, at this moment. The second round compiles and loads nothing.
	static void DumpAndWait ()
	{
		for (int round = 0; round < 2; round++) {
			IntPtr file = fopen ("stats.txt", "w");
			mono_counters_dump (-1, file);
			fclose (file);
			gate ();
		}
	}

	static void Collect ()
	{
		var kept = new List<byte[]> ();
		for (int i = 0; i < 20000; i++) {
			if (i % 2000 == 0)
				kept.Clear ();
			kept.Add (new byte [2000]);
		}
		GC.Collect ();
	}

	static void Contend ()
	{
		var key = new object ();
		var waiter = new Thread (() => { lock (key) {} });
		lock (key) {
			waiter.Start ();
			while ((waiter.ThreadState & ThreadState.WaitSleepJoin) == 0)
				Thread.Sleep (1);
		}
		waiter.Join ();
	}

	static void Work ()
	{
		var done = new CountdownEvent (5);
		for (int i = 0; i < 5; i++)
			ThreadPool.QueueUserWorkItem (_ => done.Signal ());
		done.Wait ();
	}

	static void Main (string[] steps)
	{
		foreach (string step in steps) {
			if (step == "register")
				RegisterOwn ();
			else if (step == "dump")
				DumpAndWait ();
			else if (step == "collect")
				Collect ();
			else if (step == "contend")
				Contend ();
			else if (step == "work")
				Work ();
			else if (step == "throw")
				for (int i = 0; i < 100; i++)
					try { throw new Exception (); } catch (Exception) {}
			else if (step == "threads")
				for (int i = 0; i < 25; i++) { var thread = new Thread (() => {}); thread.Start (); thread.Join (); }
			else if (step == "exec")
				execv ("/proc/self/exe", new [] { "mono", typeof (Metered).Assembly.Location, "gate", null });
			else if (step == "tell")
				Console.WriteLine ("collections {0} {1}", GC.CollectionCount (0), GC.CollectionCount (1));
			else
				run_step (step);
		}
	}
}
