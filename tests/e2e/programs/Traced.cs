// A Mono and .NET target for the trace. Traced.java has the same steps and names. A step is NAME or
// NAME=COUNT.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace trade {

class Refusal : Exception {
}

class Desk {
	public static volatile int sink;

	public Desk ()
	{
		sink++;
	}

	public static void order (int number)
	{
		price (number); // @mono-trade-order
	}

	// Every tenth is refused.
	public static void price (int number)
	{
		if (number % 10 == 9)
			throw new Refusal ();
		sink += number;
	}

	[MethodImpl (MethodImplOptions.NoInlining)]
	public static void quote (int number)
	{
		sink += number;
	}

	// Mono would inline it.
	public static void getNothing ()
	{
	}

	public static int settle (int rounds)
	{
		while (rounds-- > 3)
			sink++;
		return rounds;
	}

	public static void describe (int whole, long wide, double real, bool truth, char letter, string text,
		string nothing, Desk desk)
	{
		sink++;
	}

	public static void descend (int depth)
	{
		if (depth > 0)
			descend (depth - 1);
		else
			quote (0);
		sink++;
	}

	public class Shelf<T> {
		[MethodImpl (MethodImplOptions.NoInlining)]
		public static void put (T item, ref int count)
		{
			count++;
		}
	}
}

static class Traced {
	[DllImport ("steps")] static extern void gate ();

	static object kept;

	static void orders (int count)
	{
		for (int i = 0; i < count; i++) {
			try {
				Desk.order (i); // @mono-trade-orders
			} catch (Refusal) {
				Desk.sink--;
			}
		}
	}

	static void quotes (int count)
	{
		for (int i = 0; i < count; i++)
			Desk.quote (i);
	}

	static void collect (int count)
	{
		var list = new List<byte[]> ();
		for (int i = 0; i < 2000; i++)
			list.Add (new byte [1000]);
		for (int i = 0; i < count; i++)
			GC.Collect ();
		GC.KeepAlive (list);
	}

	static void churn ()
	{
		for (int i = 0; i < 40000; i++)
			kept = new byte [2000];
	}

	// It ends, or else rests once it has done its work.
	static void work (string name, int count, bool rests)
	{
		var done = new ManualResetEvent (false);
		var thread = new Thread (() => {
			quotes (count);
			done.Set ();
			if (rests)
				Thread.Sleep (Timeout.Infinite);
		}) { Name = name, IsBackground = true };
		thread.Start ();
		done.WaitOne ();
		if (!rests)
			thread.Join ();
	}

	static void shelve ()
	{
		int count = 0;
		Desk.Shelf<string>.put ("text", ref count);
		Desk.Shelf<object>.put (null, ref count);
		Desk.Shelf<long>.put (-5, ref count);
	}

	static void faults (int count)
	{
		for (int i = 0; i < count; i++) {
			try {
				Desk.sink += ((string) kept).Length;
			} catch (NullReferenceException) {
				Desk.sink--;
			}
		}
	}

	static void freeCode ()
	{
		for (int i = 0; i < 20; i++) {
			var method = new System.Reflection.Emit.DynamicMethod ("fleeting", null, null);
			method.GetILGenerator ().Emit (System.Reflection.Emit.OpCodes.Ret);
			((Action) method.CreateDelegate (typeof (Action))) ();
			GC.Collect ();
			GC.WaitForPendingFinalizers ();
		}
	}

	static void run (string step, int count)
	{
		var watch = Stopwatch.StartNew ();

		switch (step) {
		case "gate": gate (); break;
		case "orders": orders (count); break;
		case "quotes": quotes (count); break;
		case "nothing": Desk.getNothing (); break;
		case "settle": Desk.settle (count); break;
		case "describe":
			Desk.describe (-7, 1L << 40, 0.25, true, 'x', "caf\u00e9 \"\u001b[31m and a long tail that is cut",
				null, new Desk ());
			break;
		case "descend": Desk.descend (count); break;
		case "collect": collect (count); break;
		case "churn": churn (); break;
		case "worker": work ("brief-worker", count, false); break;
		case "rester": work ("resting-worker", count, true); break;
		case "shelve": shelve (); break;
		case "faults": faults (count); break;
		case "free": freeCode (); break;
		case "library": Desk.sink += "abc".PadLeft (count).Length; break;
		case "sleep": Thread.Sleep (count); break;
		default: throw new ArgumentException (step);
		}
		Console.WriteLine ("done {0} {1}", step, watch.Elapsed.Ticks * 100);
	}

	static void Main (string[] steps)
	{
		foreach (string step in steps) {
			string[] parts = step.Split ('=');
			run (parts [0], parts.Length > 1 ? int.Parse (parts [1]) : 1);
		}
	}
}

}
