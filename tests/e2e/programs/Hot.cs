// The Mono and .NET target of the perf tests. Its arguments are steps, as in steps.h.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;

namespace Shop {
	static class Hot {
		static long result;

		[MethodImpl (MethodImplOptions.NoInlining)]
		static long Checksum (long sum, int turns)
		{
			for (int i = 0; i < turns; i++)
				sum = (sum * 31 + i) % 1000003 * 7919 % 1000033 * 7907 % 1000037 * 7901 % 1000039; // @cs-hot
			return sum;
		}

		[MethodImpl (MethodImplOptions.NoInlining)]
		static void Audit (int item)
		{
			result = Checksum (result, 100000) + item;
		}

		// ForEach is in the class library, which is compiled ahead of time.
		[MethodImpl (MethodImplOptions.NoInlining)]
		static void Spin (int milliseconds)
		{
			var items = new List<string> { "a", "b" };
			var watch = Stopwatch.StartNew ();
			do
				items.ForEach (item => Audit (item.Length));
			while (watch.ElapsedMilliseconds < milliseconds);
		}

		// .NET makes an interface call through a stub, unless it knows the class.
		[MethodImpl (MethodImplOptions.NoInlining)]
		static void Calls (int milliseconds)
		{
			var lists = new ICollection<int>[] {
				new List<int> (), new HashSet<int> (), new LinkedList<int> (), new int[1]
			};
			var watch = Stopwatch.StartNew ();
			do
				for (int i = 0; i < 100000; i++)
					result += lists[i % 4].Count; // @cs-calls
			while (watch.ElapsedMilliseconds < milliseconds);
		}

		static Func<long, long> MakeLoop (string name)
		{
			var method = new DynamicMethod (name, typeof (long), new[] { typeof (long) });
			var il = method.GetILGenerator ();
			var again = il.DefineLabel ();
			il.MarkLabel (again);
			il.Emit (OpCodes.Ldarg_0);
			il.Emit (OpCodes.Ldc_I8, 1L);
			il.Emit (OpCodes.Sub);
			il.Emit (OpCodes.Dup);
			il.Emit (OpCodes.Starg_S, (byte) 0);
			il.Emit (OpCodes.Brtrue, again);
			il.Emit (OpCodes.Ldarg_0);
			il.Emit (OpCodes.Ret);
			return (Func<long, long>) method.CreateDelegate (typeof (Func<long, long>));
		}

		// Stopwatch counts CLOCK_MONOTONIC.
		static void RunPhase (int phase)
		{
			var loop = MakeLoop ("phase" + phase);
			long began = Stopwatch.GetTimestamp ();
			loop (50000000);
			long unit = 1000000000 / Stopwatch.Frequency;
			Console.WriteLine ("phase {0} {1} {2}", phase, began * unit, Stopwatch.GetTimestamp () * unit);
		}

		// Each method is freed before the next few are made, so they share addresses.
		static void Churn (int phases)
		{
			for (int phase = 0; phase < phases; phase++) {
				var thread = new System.Threading.Thread (() => RunPhase (phase));
				thread.Start ();
				thread.Join ();
				for (int i = 0; i < 3; i++) {
					GC.Collect ();
					GC.WaitForPendingFinalizers ();
				}
			}
		}

		static void Main (string[] steps)
		{
			foreach (var step in steps) {
				var parts = step.Split (new[] { '=' }, 2);
				switch (parts[0]) {
				case "spin":
					Spin (int.Parse (parts[1]));
					break;
				case "calls":
					Calls (int.Parse (parts[1]));
					break;
				case "churn":
					Churn (int.Parse (parts[1]));
					break;
				case "burst":
					for (int i = int.Parse (parts[1]); i > 0; i--)
						MakeLoop ("burst" + i) (1);
					break;
				case "named":
					MakeLoop (parts[1]) (1);
					break;
				case "gate":
					Console.WriteLine ("ready " + Process.GetCurrentProcess ().Id);
					Console.ReadLine ();
					break;
				}
			}
		}
	}
}
