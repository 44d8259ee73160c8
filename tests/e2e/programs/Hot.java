// The JVM target of the perf tests. Its arguments are steps, as in steps.h.
package shop;

import java.io.File;

public final class Hot {
    static long result;

    static long checksum(long sum, long turns) {
        while (turns-- > 0) sum = (sum * 31 + turns) % 1000003 * 7919 % 1000033; // @java-hot
        return sum;
    }

    // Compiled, it has neither a call nor a safepoint.
    static long mix(long sum) {
        sum ^= 5;
        sum = sum * 31 % 1000003 * 7919 % 1000033 * 7907 % 1000037 * 7901 % 1000039; // @java-mix
        return sum;
    }

    static void spinMixing(long milliseconds) {
        for (long end = System.nanoTime() + milliseconds * 1000000; System.nanoTime() < end;)
            for (int i = 0; i < 1000; i++)
                result = mix(result);
    }

    static void spin(long milliseconds) {
        for (long end = System.nanoTime() + milliseconds * 1000000; System.nanoTime() < end;)
            result = checksum(result, 100000);
    }

    public static void main(String[] steps) throws Exception {
        for (String step : steps) {
            if (step.equals("gate")) {
                System.out.println("ready " + new File("/proc/self").getCanonicalFile().getName());
                System.in.read();
            } else if (step.startsWith("mix=")) {
                spinMixing(Long.parseLong(step.split("=")[1]));
            } else {
                spin(Long.parseLong(step.split("=")[1]));
            }
        }
    }
}
