// The Mono and .NET target: runs steps (see steps.h). Those in Program.Run are managed, and most take the
// step to run at their innermost frame; any other is passed on to libsteps.so.
using System;
using System.Collections;
using System.Collections.Generic;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;
using OwnFrame = System.Runtime.CompilerServices.MethodImplAttribute;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Shop {

static class Native {
	public delegate void Callback ();

	[DllImport ("steps")] public static extern void run_step (string step);
	[DllImport ("steps")] public static extern void call_back (Callback callback);
	[DllImport ("steps")] public static extern void fault_write ();
	[DllImport ("steps")] public static extern void park ();
	[DllImport ("steps")] public static extern void await_parked (int count);

	[DllImport ("libc")] public static extern int fork ();
	[DllImport ("libc")] public static extern int wait (IntPtr status);

	[DllImport ("__Internal")] public static extern void mono_unhandled_exception (IntPtr exception);
	[DllImport ("__Internal")] public static extern IntPtr mono_gchandle_get_target (uint handle);
	[DllImport ("__Internal")]
	public static extern void mono_metadata_decode_row (long[] table, int row, int[] cells, int count);
}

static class Orders {
	// Managed, native, managed, native, fault.
	[OwnFrame (NoInlining)]
	public static void Import (string source)
	{
		Native.call_back (OnRow); // @import
		GC.KeepAlive (source);
	}

	[OwnFrame (NoInlining)]
	static void OnRow ()
	{
		Store (7); // @on-row
	}

	[OwnFrame (NoInlining)]
	static int Store (int quantity)
	{
		int total = quantity * 3;
		Native.fault_write (); // @store
		return total;
	}
}

static class Workers {
	public const string Hostile = "a\"b\\c\u001b[31m\u0007\r\n\u009b\u00e9\u4e16";

	public static void Start (int count, Func<int, string> name)
	{
		for (int i = 0; i < count; i++)
			new Thread (Wait, 256 << 10) { Name = name (i), IsBackground = true }.Start ();
		Native.await_parked (count);
	}

	[OwnFrame (NoInlining)]
	static void Wait ()
	{
		Native.park (); // @wait
	}

	static volatile bool spinning;

	public static void StartSpinner ()
	{
		new Thread (Spin) { Name = "spinner", IsBackground = true }.Start ();
		while (!spinning)
			Thread.Sleep (1);
	}

	[OwnFrame (NoInlining)]
	static void Spin ()
	{
		for (;;) spinning = true;
	}

	// Each of these threads takes over the stack of the one before.
	public static void StartShifts ()
	{
		new Thread (() => {
			for (bool day = true;; day = !day) {
				var thread = day ? new Thread (Day) { Name = "Day" } : new Thread (Night) { Name = "Night" };
				thread.Start ();
				thread.Join ();
			}
		}) { Name = "shifts", IsBackground = true }.Start ();
	}

	[OwnFrame (NoInlining)] static void Day () => Thread.Sleep (2);
	[OwnFrame (NoInlining)] static void Night () => Thread.Sleep (2);

	// These spend nearly all their time in the runtime, turning a signal into an exception.
	public static void StartFaulters ()
	{
		for (int i = 0; i < 8; i++) {
			new Thread (() => Faults.Catch<NullReferenceException> (int.MaxValue, Faults.Null)) { Name = "null" }.Start ();
			new Thread (() => Faults.Catch<DivideByZeroException> (int.MaxValue, Faults.Divide)) { Name = "divide" }.Start ();
		}
		Thread.Sleep (200);
	}

	public static void Race ()
	{
		new Thread (() => Native.run_step ("race_to_fault")).Start ();
		Native.run_step ("race_to_fault");
	}

	public static void RunOnThread (string step)
	{
		var thread = new Thread (() => Program.Run (step)) { Name = "a thread of its own" };
		thread.Start ();
		thread.Join ();
	}
}

// One call chain through every shape of method name.
public static class Shapes {
	class Box<T> {
		public class Lid {
			[OwnFrame (NoInlining)]
			public void Open<U> (T item, U key, string step)
			{
				Shared (new List<string> { step }); // @open
			}
		}
	}

	class Comparer : IComparer {
		public string Step;

		public int Compare (object left, object right)
		{
			Dynamic ("Generated", Step); // @compare
			return 0;
		}
	}

	[OwnFrame (NoInlining)]
	public static void Enter (string step)
	{
		new Box<int>.Lid ().Open (1, 2L, step); // @enter
	}

	[OwnFrame (NoInlining)]
	static unsafe void Shared<T> (List<T> steps) where T : class
	{
		double scale = 1;
		Mixed (ref scale, new byte[1, 1], null, 1, new[] { steps[0] as string }); // @shared
	}

	[OwnFrame (NoInlining)]
	static unsafe void Mixed (ref double scale, byte[,] grid, char* text, uint? limit, string[] steps)
	{
		new ArrayList { 1 }.BinarySearch (0, new Comparer { Step = steps[0] }); // @mixed
	}

	public static void Dynamic (string name, string step)
	{
#if NETCOREAPP
		// Its own trace has no lines beyond a dynamic method.
		if (step == "witness" && Environment.Version.Major == 8)
			Leaf (step);
#endif
		var method = new DynamicMethod (name, null, new[] { typeof (string) }, typeof (Shapes));
		var il = method.GetILGenerator ();
		il.Emit (OpCodes.Ldarg_0);
		il.Emit (OpCodes.Call, typeof (Shapes).GetMethod ("Leaf"));
		il.Emit (OpCodes.Ldarg_0); // So that it is no tail call.
		il.Emit (OpCodes.Call, typeof (GC).GetMethod ("KeepAlive"));
		il.Emit (OpCodes.Ret);
		((Action<string>) method.CreateDelegate (typeof (Action<string>))) (step);
	}

	[OwnFrame (NoInlining)]
	public static void Leaf (string step)
	{
#if NETCOREAPP
		if (step == "witness")
			Clr.Witness ();
		else
#endif
		Native.run_step (step); // @leaf
	}
}

#if !NETCOREAPP
class Tenant : MarshalByRefObject {
	public static void RunInNewDomain (string step)
	{
		var domain = AppDomain.CreateDomain ("tenant");
		((Tenant) domain.CreateInstanceAndUnwrap ("Target", "Shop.Tenant")).Run (step);
		AppDomain.Unload (domain);
	}

	public void Run (string step)
	{
		Program.Run (step); // @tenant
	}
}
#endif

static class Faults {
	static string missing = null;
	static int zero = 0;

	public static void Catch<T> (int count, Func<int> fault) where T : Exception
	{
		int caught = 0;
		for (int i = 0; i < count; i++) {
			try {
				fault ();
			} catch (T) {
				caught++;
			}
		}
		Console.WriteLine ("caught " + caught);
	}

	[OwnFrame (NoInlining)]
	public static int Null ()
	{
		return missing.Length; // @null
	}

	[OwnFrame (NoInlining)]
	public static int Divide ()
	{
		return 7 / zero; // @divide
	}

	[OwnFrame (NoInlining)] public static int Recurse () => Recurse () + 1;

	[OwnFrame (NoInlining)]
	public static unsafe void Wild (long address)
	{
		*(int*) address = 1; // @wild
	}

	[OwnFrame (NoInlining)]
	public static void FailAssertion ()
	{
		Native.mono_metadata_decode_row (new long[2], 5, new int[1], 1); // @fail-assertion
	}

	[OwnFrame (NoInlining)]
	public static void FailFast ()
	{
		Environment.FailFast ("the ledger does not balance"); // @fail-fast
	}

	[OwnFrame (NoInlining)]
	public static void Throw ()
	{
		var inner = new FormatException ("bad digit");
		throw new InvalidOperationException ("order 17 is caf\u00e9-only", inner); // @throw
	}

	// What an embedder does that logs a script's exception and goes on.
	public static void Survive ()
	{
		var handle = GCHandle.Alloc (new FormatException ("only logged"));
		Native.mono_unhandled_exception (Native.mono_gchandle_get_target ((uint) (IntPtr) handle));
		Environment.ExitCode = 0;
	}

	public static void Fork (string step)
	{
		if (Native.fork () == 0) {
			Native.run_step ("linger");
			Program.Run (step);
		}
		Native.wait (IntPtr.Zero);
	}

	public static async Task ThrowLater ()
	{
		await Task.Yield ();
		Throw ();
	}

	[OwnFrame (NoInlining)]
	public static void Hoard ()
	{
		for (var hoard = new List<byte[]> ();;)
			hoard.Add (new byte[1 << 20]);
	}

	[OwnFrame (NoInlining)]
	public static int Descend (int depth, string step)
	{
		if (depth > 1)
			return Descend (depth - 1, step) + 1;
		Native.run_step (step);
		return 0;
	}

	// Compiled at its one call, which ends the process.
	[OwnFrame (NoInlining)]
	public static void Fresh ()
	{
		Native.run_step ("die_now"); // @fresh
	}

	// Points the class, signature and name in its own MonoMethod at nothing.
	[OwnFrame (NoInlining)]
	public static void CorruptOwnMethod ()
	{
		Native.run_step ("nothing");
		IntPtr method = MethodBase.GetCurrentMethod ().MethodHandle.Value;
		for (int offset = 8; offset <= 24; offset += 8)
			Marshal.WriteInt64 (method, offset, 0x4141414141414141);
		Native.run_step ("die_now");
	}
}

static class Program {
	static void Collect ()
	{
		for (int i = 0; i < 8; i++)
			GC.Collect (i < 5 ? 0 : 1);
		Console.WriteLine ("collections {0} {1}", GC.CollectionCount (0), GC.CollectionCount (1));
	}

	[OwnFrame (NoInlining)]
	public static void Run (string step)
	{
		string[] parts = step.Split (new[] { '=' }, 2);
		string argument = parts[parts.Length - 1];

		switch (parts[0]) {
		case "import": Orders.Import (step); break; // @run-import
		case "workers": Workers.Start (int.Parse (argument), i => "order-queue-worker-number-" + i); break;
		case "hostile_thread": Workers.Start (1, i => Workers.Hostile); break;
		case "hostile_method": Shapes.Dynamic (Workers.Hostile, argument); break;
		case "on_managed_thread": Workers.RunOnThread (argument); break;
		case "race_on_managed_threads": Workers.Race (); break;
		case "shapes": Shapes.Enter (argument); break;
		case "catch_nulls": Faults.Catch<NullReferenceException> (int.Parse (argument), Faults.Null); break;
		case "catch_divide": Faults.Catch<DivideByZeroException> (1, Faults.Divide); break;
		case "catch_overflow": Faults.Catch<StackOverflowException> (1, Faults.Recurse); break;
		case "null": Faults.Null (); break;
		case "recurse": Faults.Recurse (); break;
		case "wild": Faults.Wild (Convert.ToInt64 (argument, 16)); break;
		case "fail_assertion": Faults.FailAssertion (); break;
		case "fail_fast": Faults.FailFast (); break;
		case "throw": Faults.Throw (); break;
		case "throw_later": Faults.ThrowLater ().GetAwaiter ().GetResult (); break; // @await
		case "on_unhandled": AppDomain.CurrentDomain.UnhandledException += delegate { Run (argument); }; break;
		case "survive_exception": Faults.Survive (); break;
		case "in_forked_child": Faults.Fork (argument); break;
		case "hoard": Faults.Hoard (); break;
		case "spinner": Workers.StartSpinner (); break;
		case "shifts": Workers.StartShifts (); break;
		case "fault_for_ever": Workers.StartFaulters (); break;
		case "descend_1000": Faults.Descend (1000, argument); break;
		case "fresh": Faults.Fresh (); break;
		case "corrupt_method": Faults.CorruptOwnMethod (); break;
		case "collect": Collect (); break;
		case "exit": Environment.Exit (int.Parse (argument)); break;
#if NETCOREAPP
		case var name when Clr.Run (name, argument): break;
#else
		case "in_new_domain": Tenant.RunInNewDomain (argument); break;
#endif
		default: Native.run_step (step); break;
		}
	}

	static void Main (string[] steps)
	{
		foreach (string step in steps)
			Run (step); // @managed-main
	}
}

}
