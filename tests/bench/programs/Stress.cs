// See Stress.java.
using System;
using System.Diagnostics;
using System.Threading;

static class Stress {
	static long result;

	static long Work (long sum, long turns)
	{
		while (turns-- > 0)
			sum = (sum * 31 + turns) % 1000003;
		return sum;
	}

	static void Refuse (long order)
	{
		throw new InvalidOperationException ("order " + order + " is closed");
	}

	static void Happen (string kind)
	{
		if (kind == "collections") {
			GC.Collect ();
		} else if (kind == "exceptions") {
			try {
				Refuse (result);
			} catch (InvalidOperationException e) {
				result += e.Message.Length;
			}
		} else if (kind == "threads") {
			var thread = new Thread (() => result++);
			thread.Start ();
			thread.Join ();
		}
	}

	static void Main (string[] arguments)
	{
		if (arguments.Length > 0)
			Thread.Sleep (int.Parse (arguments[0]));
		Console.WriteLine ("started");
		for (string line; (line = Console.ReadLine ()) != null;) {
			string[] words = line.Split (' ');
			long events = long.Parse (words[1]), turns = long.Parse (words[2]);
			var watch = Stopwatch.StartNew ();

			while (events-- > 0) {
				result = Work (result, turns);
				Happen (words[0]);
			}
			Console.WriteLine (watch.Elapsed.Ticks * 100);
		}
	}
}
