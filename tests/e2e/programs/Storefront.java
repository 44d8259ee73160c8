// A Java target for the dashboard. It keeps its collector and JIT busy, in waves, on a thread that
// its first argument names, and ends when its gate opens.
package shop;

import java.io.File;
import java.lang.reflect.Proxy;
import java.util.ArrayDeque;
import java.util.Deque;

public class Storefront {
	static final Deque<byte[]> carts = new ArrayDeque<>();

	static void sleep(long ms) {
		try {
			Thread.sleep(ms);
		} catch (InterruptedException e) {
			throw new IllegalStateException(e);
		}
	}

	// Each class loader gets a new proxy class, which the JIT then compiles.
	static void price() {
		Runnable rule = (Runnable) Proxy.newProxyInstance(new ClassLoader() { },
				new Class<?>[] { Runnable.class }, (proxy, method, arguments) -> null);
		for (int i = 0; i < 1000; i++)
			rule.run();
	}

	static void serve() {
		for (int order = 0;; order++) {
			double demand = 1.2 + Math.sin(order / 200.0) * Math.cos(order / 70.0);

			for (int i = 0; i < 100 * demand; i++)
				carts.add(new byte[4000]);
			while (carts.size() > 4000 * demand)
				carts.remove();
			if (Math.random() < demand / 4) {
				price();
				new Thread(() -> sleep(2000), "courier-" + order).start();
			}
			sleep(50);
		}
	}

	public static void main(String[] arguments) throws Exception {
		new Thread(Storefront::serve, arguments[0]).start();
		System.out.println("ready " + new File("/proc/self").getCanonicalFile().getName());
		System.in.read();
		System.exit(0);
	}
}
