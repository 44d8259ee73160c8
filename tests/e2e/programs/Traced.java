// A Java target for the trace. Traced.cs has the same steps and names. A step is NAME or NAME=COUNT.
package trade;

import java.io.File;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;

class Refusal extends RuntimeException {
}

class Desk {
	static volatile int sink;

	Desk() {
		sink++;
	}

	static void order(int number) {
		price(number); // @java-trade-order
	}

	// Every tenth is refused.
	static void price(int number) {
		if (number % 10 == 9)
			throw new Refusal();
		sink += number;
	}

	static void quote(int number) {
		sink += number;
	}

	static void getNothing() {
	}

	// Its first instruction is the target of a jump, and it has returns on both sides of switches.
	static int settle(int rounds) {
		while (rounds-- > 3)
			sink++;
		switch (rounds) {
		case 0: return 10;
		case 1: return 11;
		case 2: return 12;
		}
		switch (rounds) {
		case -1000: return 20;
		case -1: return 21;
		}
		return 30;
	}

	static void describe(int whole, long wide, double real, boolean truth, char letter, String text,
			String nothing, Desk desk) {
		sink++;
	}

	static void descend(int depth) {
		if (depth > 0)
			descend(depth - 1);
		else
			quote(0);
		sink++;
	}
}

public class Traced {
	static void gate() throws Exception {
		System.out.println("ready ".concat(new File("/proc/self").getCanonicalFile().getName()));
		for (int read = 0; read >= 0 && read != '\n';)
			read = System.in.read();
	}

	static void orders(int count) {
		for (int i = 0; i < count; i++) {
			try {
				Desk.order(i); // @java-trade-orders
			} catch (Refusal refusal) {
				Desk.sink--;
			}
		}
	}

	static void quotes(int count) {
		for (int i = 0; i < count; i++)
			Desk.quote(i);
	}

	static void collect(int count) {
		List<byte[]> kept = new ArrayList<>();
		for (int i = 0; i < 2000; i++)
			kept.add(new byte[1000]);
		for (int i = 0; i < count; i++)
			System.gc();
		Desk.sink += kept.size();
	}

	static void churn() {
		for (int i = 0; i < 40000; i++)
			Desk.sink += new byte[2000 + Desk.sink % 2].length;
	}

	// It ends, or else rests once it has done its work.
	static void work(String name, int count, boolean rests) throws Exception {
		java.util.concurrent.Semaphore done = new java.util.concurrent.Semaphore(0);
		Thread thread = new Thread(() -> {
			quotes(count);
			done.release();
			if (rests)
				new java.util.concurrent.Semaphore(0).acquireUninterruptibly();
		}, name);
		thread.setDaemon(true);
		thread.start();
		done.acquire();
		if (!rests)
			thread.join();
	}

	static void leaveUncaught() throws Exception {
		Thread thread = new Thread(() -> Desk.order(9));
		thread.setUncaughtExceptionHandler((own, exception) -> Desk.quote(0));
		thread.start();
		thread.join();
	}

	// The JVM's own native code catches the exception, and wraps it.
	static void reflect() throws Exception {
		try {
			Desk.class.getDeclaredMethod("order", int.class).invoke(null, 9);
		} catch (java.lang.reflect.InvocationTargetException exception) {
			Desk.quote(0);
		}
	}

	// Each round compiles a copy of quote(), in a class loader that then dies.
	static void free() throws Exception {
		URL[] path = { Traced.class.getProtectionDomain().getCodeSource().getLocation() };
		for (int round = 0; round < 30; round++) {
			try (URLClassLoader loader = new URLClassLoader(path, null)) {
				Method quotes = loader.loadClass("trade.Traced").getDeclaredMethod("quotes", int.class);
				quotes.setAccessible(true);
				quotes.invoke(null, 1000);
			}
			System.gc();
		}
	}

	static void run(String step, int count) throws Exception {
		long start = System.nanoTime();

		switch (step) {
		case "gate": gate(); break;
		case "orders": orders(count); break;
		case "quotes": quotes(count); break;
		case "nothing": Desk.getNothing(); break;
		case "settle": Desk.settle(count); break;
		case "describe":
			Desk.describe(-7, 1L << 40, 0.25, true, 'x', "caf\u00e9 \"\u001b[31m and a long tail that is cut",
					null, new Desk());
			break;
		case "descend": Desk.descend(count); break;
		case "collect": collect(count); break;
		case "free": free(); break;
		case "churn": churn(); break;
		case "worker": work("brief-worker", count, false); break;
		case "rester": work("resting-worker", count, true); break;
		case "uncaught": leaveUncaught(); break;
		case "reflect": reflect(); break;
		case "sleep": Thread.sleep(count); break;
		default: throw new IllegalArgumentException(step);
		}
		System.out.println(new StringBuilder("done ").append(step).append(' ').append(System.nanoTime() - start));
	}

	public static void main(String[] steps) throws Exception {
		for (String step : steps) {
			String[] parts = step.split("=");
			run(parts[0], parts.length > 1 ? Integer.parseInt(parts[1]) : 1);
		}
	}
}
