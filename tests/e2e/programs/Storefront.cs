// A Mono target for the dashboard. It keeps its collector, JIT and exceptions busy on a thread that
// its first argument names, and dies of an exception with that message when its gate opens.
using System;
using System.Reflection.Emit;
using System.Threading;

static class Storefront {
	static byte[] cart;

	static void Serve ()
	{
		for (int order = 0;; order++) {
			for (int i = 0; i < 100; i++)
				cart = new byte[4000];

			var price = new DynamicMethod ("Price", null, null);
			price.GetILGenerator ().Emit (OpCodes.Ret);
			((Action) price.CreateDelegate (typeof (Action))) ();

			try {
				int.Parse ("order " + order + cart.Length);
			} catch (FormatException) {
				Thread.Sleep (50);
			}
		}
	}

	static void Main (string[] arguments)
	{
		new Thread (Serve) { Name = arguments[0], IsBackground = true }.Start ();
		Console.WriteLine ("ready " + System.Diagnostics.Process.GetCurrentProcess ().Id);
		Console.ReadLine ();
		throw new InvalidOperationException (arguments[0]);
	}
}
