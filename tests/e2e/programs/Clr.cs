// The steps of Target.cs that only .NET has.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime;
using System.Runtime.Loader;
using System.Threading;
using System.Threading.Tasks;
using OwnFrame = System.Runtime.CompilerServices.MethodImplAttribute;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Shop {

// One call chain through every kind of frame.
static class Gauntlet {
	static int sink;

	public static async Task Awaited (string step)
	{
		await Task.CompletedTask;
		foreach (int item in Iterated (step)) // @awaited
			sink += item;
	}

	static IEnumerable<int> Iterated (string step)
	{
		yield return 1;
		yield return new[] { step }.Select (text => Looping (text)).Sum (); // @iterated
	}

	// It is replaced in mid-loop by an optimised version.
	[OwnFrame (NoInlining)]
	static int Looping (string step)
	{
		for (int i = 0;; i++) {
			if (i == 200000)
				return Allocating (step, i % 7 + 1) + i; // @looping
			sink += i;
		}
	}

	// Only its frame pointer leads out of it.
	[OwnFrame (NoInlining)]
	static unsafe int Allocating (string step, int count)
	{
		long* room = stackalloc long [100 * count];
		room [count] = Catching (step); // @allocating
		return (int) room [count];
	}

	[OwnFrame (NoInlining)]
	static int Catching (string step)
	{
		try {
			return int.Parse (step);
		} catch (FormatException) {
			Optimised (step); // @catching
			return 0;
		}
	}

	// It has no frame pointer.
	[OwnFrame (NoInlining | AggressiveOptimization)]
	static int Optimised (string step)
	{
		Shapes.Enter (step); // @optimised
		return 1;
	}
}

static class Clr {
	// Prints the runtime's own account of the stack.
	[OwnFrame (NoInlining)]
	public static void Witness ()
	{
		Console.WriteLine (Environment.StackTrace);
		Native.run_step ("gate");
		Environment.Exit (0);
	}

	static void RunCopy (Assembly copy, string step)
	{
		copy.GetType ("Shop.Program").GetMethod ("Run").CreateDelegate<Action<string>> () (step);
	}

	static void RunAndUnload (string step)
	{
		var context = new AssemblyLoadContext ("tenant", isCollectible: true);
		RunCopy (context.LoadFromAssemblyPath (typeof (Clr).Assembly.Location), step);
		context.Unload ();
	}

	static void RunEmitted (string step)
	{
		var type = AssemblyBuilder.DefineDynamicAssembly (new AssemblyName ("Made"), AssemblyBuilderAccess.Run)
			.DefineDynamicModule ("Made").DefineType ("Proxy");
		var il = type.DefineMethod ("Call", MethodAttributes.Public | MethodAttributes.Static, null,
			new[] { typeof (string) }).GetILGenerator ();
		il.Emit (OpCodes.Ldarg_0);
		il.Emit (OpCodes.Call, typeof (Shapes).GetMethod ("Leaf"));
		il.Emit (OpCodes.Ldarg_0);
		il.Emit (OpCodes.Call, typeof (GC).GetMethod ("KeepAlive"));
		il.Emit (OpCodes.Ret);
		type.CreateType ().GetMethod ("Call").CreateDelegate<Action<string>> () (step);
	}

	// In its second round this compiles nothing, and so changes no figure.
	static void TellCounters ()
	{
		for (int round = 0; round < 2; round++) {
			var memory = GC.GetGCMemoryInfo ();
			var counters = new Dictionary<string, long> {
				["gc.collections"] = GC.CollectionCount (0),
				["gc.pause.time"] = GC.GetTotalPauseDuration ().Ticks / 10,
				["gc.last_collection.memory.committed_size"] = memory.TotalCommittedBytes,
				["jit.compiled_methods"] = JitInfo.GetCompiledMethodCount (),
				["jit.compiled_il.size"] = JitInfo.GetCompiledILBytes (),
				["jit.compilation.time"] = JitInfo.GetCompilationTime ().Ticks,
				["assembly.count"] = AppDomain.CurrentDomain.GetAssemblies ().Length,
			};
			string[] generations = { "gen0", "gen1", "gen2", "loh", "poh" };
			for (int i = 0; i < generations.Length; i++) {
				if (i < 3)
					counters ["gc.collections." + generations [i]] = GC.CollectionCount (i);
				counters ["gc.last_collection.heap.size." + generations [i]] = memory.GenerationInfo [i].SizeAfterBytes;
				counters ["gc.last_collection.heap.fragmentation.size." + generations [i]] =
					memory.GenerationInfo [i].FragmentationAfterBytes;
			}
			File.WriteAllLines ("counters.txt", counters.Select (pair => $"dotnet.{pair.Key} {pair.Value}"));
			Native.run_step ("nothing");
		}
		Native.run_step ("gate");
	}

	static readonly List<byte[]> kept = new ();

	// A generation, or "background".
	static void Collect (string kind)
	{
		for (int i = 0; i < 5000; i++)
			kept.Add (new byte [i % 1000 == 0 ? 100000 : 2000]);
		kept.RemoveAll (item => item.GetHashCode () % 3 == 0);
		if (kind != "background") {
			GC.Collect (int.Parse (kind));
		} else {
			while (GC.GetGCMemoryInfo (GCKind.Background).Index == 0) {
				kept.Add (new byte [100000]);
				Thread.Sleep (1);
			}
		}
		long before = 0, after = 0;
		foreach (var generation in GC.GetGCMemoryInfo ().GenerationInfo) {
			before += generation.SizeBeforeBytes;
			after += generation.SizeAfterBytes;
		}
		Console.WriteLine ("gen{0} {1} {2}", GC.GetGCMemoryInfo ().Generation, before, after);
	}

	// With no loop, it can be stopped only as it returns.
	[OwnFrame (NoInlining)]
	static int Call (int depth) => depth < 2 ? depth : Call (depth - 1) * 3 + Call (depth - 2) * 5;

	static void CollectAmongCallers ()
	{
		for (int i = 0; i < 2; i++)
			new Thread (() => Call (100)) { Name = "caller", IsBackground = true }.Start ();
		for (int i = 0; i < 500000; i++)
			kept.Add (new byte [1]);
		new Thread (() => {
			for (;;) {
				GC.Collect ();
				Thread.Sleep (1);
			}
		}) { IsBackground = true }.Start ();
	}

	class Refusal<T> : Exception {
	}

	public static bool Run (string name, string argument)
	{
		switch (name) {
		case "gauntlet": Gauntlet.Awaited (argument).Wait (); break;
		case "in_new_domain":
			RunAndUnload (argument);
			GC.Collect ();
			GC.WaitForPendingFinalizers ();
			break;
		case "from_bytes": RunCopy (Assembly.Load (File.ReadAllBytes (typeof (Clr).Assembly.Location)), argument); break;
		case "emitted": RunEmitted (argument); break;
		case "tell_counters": TellCounters (); break;
		case "collect_one": Collect (argument); break;
		case "collect_among_callers": CollectAmongCallers (); break;
		case "throw_nested": throw new Refusal<int> ();
		case "throw_in_pool":
			ThreadPool.QueueUserWorkItem (_ => Faults.Throw ());
			Thread.Sleep (Timeout.Infinite);
			break;
		default: return false;
		}
		return true;
	}
}

}
