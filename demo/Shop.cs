// A shop that imports orders through a C library, and asks it for a column that does not exist.
using System;
using System.Collections.Concurrent;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Shop {

static class Csv {
	[DllImport ("csv", EntryPoint = "csv_cell_length")]
	public static extern int CellLength (string row, string column);
}

static class Orders {
	public static void Import (string[] rows)
	{
		foreach (string row in rows)
			Validate (row);
	}

	// Mono keeps no record of a method that it inlines, so it would have no frame.
	[MethodImpl (MethodImplOptions.NoInlining)]
	static void Validate (string row)
	{
		if (Csv.CellLength (row, "price") == 0)
			throw new FormatException ("an order has no price");
	}
}

static class Program {
	static readonly BlockingCollection<string> receipts = new BlockingCollection<string> ();

	static void SendReceipts ()
	{
		foreach (string receipt in receipts.GetConsumingEnumerable ())
			Console.WriteLine (receipt);
	}

	static void ImportOrders ()
	{
		Orders.Import (new[] { "teapot,2", "saucer,6" });
	}

	static void Main ()
	{
		for (int i = 1; i <= 3; i++)
			new Thread (SendReceipts) { Name = "receipt-sender-" + i, IsBackground = true }.Start ();
		Thread.Sleep (200);

		var importer = new Thread (ImportOrders) { Name = "order-importer" };
		importer.Start ();
		importer.Join ();
	}
}

}
