// A Java target for the counters. It runs its arguments as steps; "gate" waits for a line.
package shop;

import java.io.File;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.MemoryType;
import java.util.ArrayList;
import java.util.List;

public class Metered {
	static void gate() throws Exception {
		System.out.println("ready ".concat(new File("/proc/self").getCanonicalFile().getName()));
		for (int read = 0; read >= 0 && read != '\n';)
			read = System.in.read();
	}

	static void collect() {
		List<byte[]> kept = new ArrayList<>();
		for (int i = 0; i < 40000; i++) {
			if (i % 1000 == 0)
				kept.clear();
			kept.add(new byte[2000]);
		}
		System.gc();
	}

	static void startThreads() throws Exception {
		for (int i = 0; i < 25; i++) {
			Thread thread = new Thread();
			thread.start();
			thread.join();
		}
	}

	// The names that OpenTelemetry's own agent would use as labels.
	static void tell() {
		for (GarbageCollectorMXBean gc : ManagementFactory.getGarbageCollectorMXBeans())
			System.out.println("collector ".concat(gc.getName()));
		for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans())
			if (pool.getType() == MemoryType.HEAP)
				System.out.println("pool ".concat(pool.getName()));
	}

	public static void main(String[] steps) throws Exception {
		for (String step : steps) {
			if (step.equals("gate"))
				gate();
			else if (step.equals("collect"))
				collect();
			else if (step.equals("threads"))
				startThreads();
			else if (step.equals("tell"))
				tell();
		}
	}
}
