// Threads that never rest, to be caught at any instruction. Each calls round the ring
// first -> second -> third -> fourth -> first, so a skipped or invented frame shows.
package shop;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.Arrays;
import java.util.zip.CRC32;

public final class Busy {
    static final int THREADS = 24;
    static final MethodHandle FIRST = findFirst();
    static final Link[] LINKS = { new Link() { }, new Link() { }, new Link() { } };
    static final RuntimeException FAILURE = new RuntimeException();
    static volatile long result;

    final byte[] bytes = new byte[256];
    final int chore;
    Object kept;

    interface Link {
        default long second(Busy busy, int depth) throws Throwable {
            return busy.third(depth, 1, 2, 3, 4, 5, 6, 7) + 1; // @busy-second
        }
    }

    Busy(int chore) {
        this.chore = chore;
    }

    static MethodHandle findFirst() {
        try {
            return MethodHandles.lookup().findVirtual(Busy.class, "first",
                    MethodType.methodType(long.class, int.class));
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    long first(int depth) throws Throwable {
        if (depth == 0)
            return work();
        return LINKS[depth % LINKS.length].second(this, depth) + 1; // @busy-first
    }

    // Some of its arguments are on the stack.
    synchronized long third(int depth, long a, long b, long c, long d, long e, long f, long g)
            throws Throwable {
        return fourth(depth) + a + g; // @busy-third
    }

    long fourth(int depth) throws Throwable {
        return (long) FIRST.invokeExact(this, depth - 1) + 1; // @busy-fourth
    }

    long work() {
        switch (chore) {
        case 0:
            throw FAILURE;
        case 1:
            kept = new long[8];
            return System.identityHashCode(kept);
        case 2:
            System.arraycopy(bytes, 0, bytes, 1, (int) result & 127);
            return Arrays.hashCode(bytes);
        case 3:
            return (long) (Math.sin(result) + Math.log(result) + (double) result % 7);
        case 4:
            CRC32 sum = new CRC32();
            sum.update(bytes, 0, bytes.length);
            return sum.getValue() + System.nanoTime();
        case 5:
            return Thread.holdsLock(this) ? 1 : 0;
        default:
            return 0;
        }
    }

    void run() {
        for (long sum = 0;;) {
            try {
                sum += first(3); // @busy-run
            } catch (Throwable e) {
                result = sum;
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < THREADS; i++)
            new Thread(new Busy(i % 8)::run, "busy-" + i).start();
        System.out.println("busy");
        System.in.read();
        System.exit(0);
    }
}
