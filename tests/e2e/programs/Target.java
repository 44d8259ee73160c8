// The JVM target: runs steps (see steps.h). Those in Target.run are in Java; any other is passed on
// to libsteps.so. The source level is 8, so that one build serves every JDK.
//
// A method with a parameter `turn` is called with a falling count, which warms it up, and stays in
// Cold.hold at turn 0. The tests forbid compiling Cold, so that no compiled caller sees that
// branch, and pass -Xbatch, so that a count of calls decides which compiler a method has had.
package shop;

import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import java.util.function.IntConsumer;
import sun.misc.Unsafe;

final class Native {
    static {
        System.loadLibrary("shop");
    }

    static native void runStep(String step);

    // Returns once another thread is in the step "park".
    static native void awaitParked();

    static native void callBack(Runnable callback);
}

interface Body {
    void run() throws Exception;
}

final class Cold {
    static final int C1_TURNS = 1000;
    static final int C2_TURNS = 20000;

    static void hold(int turn, String step) {
        if (turn == 0)
            Target.run(step); // @java-hold
    }

    static void countDown(int turns, IntConsumer body) {
        for (int turn = turns; turn >= 0; turn--)
            body.accept(turn); // @java-count-down
    }
}

final class Threads {
    static final long DAY_MS = TimeUnit.DAYS.toMillis(1);

    static Runnable unchecked(Body body) {
        return () -> {
            try {
                body.run();
            } catch (Exception e) {
                e.printStackTrace();
                Runtime.getRuntime().halt(99);
            }
        };
    }

    static void await(BooleanSupplier condition) {
        while (!condition.getAsBoolean())
            LockSupport.parkNanos(1000000);
    }

    static Thread start(String name, Body body) {
        Thread thread = new Thread(null, unchecked(body), name, 512 << 10);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    // Returns once the thread has that state.
    static Thread start(String name, Thread.State state, Body body) {
        Thread thread = start(name, body);
        await(() -> thread.getState() == state);
        return thread;
    }

    // For a body that ends in the step "sleep".
    static Thread startSleeper(String name, Body body) {
        return start(name, Thread.State.TIMED_WAITING, body);
    }

    static void startVirtual(String name, Body body) throws Exception {
        Class<?> type = Class.forName("java.lang.Thread$Builder");
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        type.getMethod("name", String.class).invoke(builder, name);
        Object thread = type.getMethod("start", Runnable.class).invoke(builder, unchecked(body));
        System.out.println("virtual " + name + " " + ((Thread) thread).getId());
    }

    static void sleep() throws InterruptedException {
        Thread.sleep(DAY_MS); // @java-sleep
    }

    static void work() throws InterruptedException {
        sleep(); // @java-work
    }

    static void startWorkers(int count) {
        for (int i = 0; i < count; i++)
            startSleeper("order-queue-worker-number-" + i, Threads::work);
    }
}

// Java, native, Java, and then a step.
final class Orders {
    static void load(int turn, String step) {
        Native.callBack(() -> onRow(turn, step)); // @java-load
    }

    static void onRow(int turn, String step) {
        store(turn, step); // @java-on-row
    }

    static void store(int turn, String step) {
        Cold.hold(turn, step); // @java-store
    }
}

final class ByC1 implements IntConsumer {
    public void accept(int turn) {
        middle(turn); // @c1-accept
    }

    static void middle(int turn) {
        inner(turn); // @c1-middle
    }

    static void inner(int turn) {
        Cold.hold(turn, "sleep"); // @c1-inner
    }
}

final class ByC2 implements IntConsumer {
    public void accept(int turn) {
        middle(turn); // @c2-accept
    }

    static void middle(int turn) {
        inner(turn); // @c2-middle
    }

    static void inner(int turn) {
        Cold.hold(turn, "sleep"); // @c2-inner
    }

    // Called once, and so replaced on the stack.
    static void loop() {
        for (int turn = 200000; ; turn--)
            Cold.hold(turn, "sleep"); // @c2-loop
    }
}

// Code that has inlined apply() is thrown away when Discount is loaded.
class Price implements IntConsumer {
    static Price current = new Price();

    public void accept(int turn) {
        current.apply(turn); // @price-accept
    }

    void apply(int turn) {
        Cold.hold(turn, "sleep"); // @price-apply
    }
}

final class Discount extends Price {
    @Override
    void apply(int turn) {
    }
}

// One parked thread for each shape of stack, each state and each kind of name.
final class Stage {
    static final class Till {
    }

    static void startShapes() throws Exception {
        Threads.startSleeper("c1", () -> Cold.countDown(Cold.C1_TURNS, new ByC1()));
        Threads.startSleeper("c2", () -> Cold.countDown(Cold.C2_TURNS, new ByC2()));
        Threads.startSleeper("osr", ByC2::loop);
        Threads.startSleeper("deoptimized", () -> Cold.countDown(Cold.C2_TURNS, new Price()));
        Class.forName("shop.Discount");
        Threads.startSleeper("reflection", Stage::reflect);
        Threads.startSleeper("callback", () -> Orders.load(0, "sleep"));
        Threads.startSleeper("compiled callback", () -> Target.run("hot_load=sleep"));
    }

    static void reflect() throws Exception {
        Stage.class.getDeclaredMethod("reflected").invoke(null); // @java-reflect
    }

    static void reflected() throws InterruptedException {
        Threads.sleep(); // @java-reflected
    }

    static void waitOn(Object monitor, long timeMs) throws InterruptedException {
        synchronized (monitor) {
            monitor.wait(timeMs); // @java-wait
        }
    }

    static void sleepIn(Object monitor) throws InterruptedException {
        synchronized (monitor) {
            Threads.sleep();
        }
    }

    static void startStates() {
        Till till = new Till();
        CountDownLatch never = new CountDownLatch(1);

        Threads.start("waiting", Thread.State.WAITING, () -> waitOn(new Object(), 0));
        Threads.start("timed waiting", Thread.State.TIMED_WAITING,
                () -> waitOn(new Object(), Threads.DAY_MS));
        Threads.start("parked", Thread.State.WAITING, never::await);
        Threads.start("timed parked", Thread.State.TIMED_WAITING,
                () -> never.await(1, TimeUnit.DAYS));
        Threads.startSleeper("owner", () -> sleepIn(till));
        Threads.start("blocked", Thread.State.BLOCKED, () -> sleepIn(till));
        Threads.start("in native code", () -> Native.runStep("park"));
        Native.awaitParked();
    }

    static void startNames() {
        Threads.startWorkers(1);
        Threads.startSleeper("caf\u00e9 au lait, s'il vous pla\u00eet", Threads::work);
        Threads.startSleeper("\u0437\u0430\u043a\u0430\u0437-\u4e16\u754c-\ud83d\ude00-worker",
                Threads::work);
        Threads.startSleeper("first name", Threads::work).setName("renamed by another thread");
    }
}

// Virtual threads that stay mounted, since they block in native code.
final class Virtual {
    static final int DEPTH = 200;

    static void startAll() throws Exception {
        start("mounted", Virtual::pin);
        start("remounted", () -> descend(DEPTH, 0));
        start("remounted-compiled", () -> Cold.countDown(200, turn -> descend(DEPTH, turn)));
    }

    static void start(String name, Body body) throws Exception {
        Threads.startVirtual(name, body);
        Native.awaitParked();
    }

    static void pin() {
        Native.runStep("park"); // @virtual-pin
    }

    // After a remount, the JVM leaves all but the innermost frames in the heap.
    static void remount() throws InterruptedException {
        Thread.sleep(1);
        pin(); // @virtual-remount
    }

    static void descend(int depth, int turn) {
        if (depth > 1)
            descend(depth - 1, turn); // @virtual-descend
        else
            Cold.hold(turn, "remount"); // @virtual-bottom
    }
}

// Healthy threads, whose records change while they are read.
final class Restless {
    static void startLockers() {
        Lock[] locks = { new ReentrantLock(true), new ReentrantLock(true) };

        for (int i = 0; i < 6; i++) {
            Threads.start("locker", () -> {
                for (int turn = 0; ; turn++) {
                    locks[turn % 2].lock();
                    LockSupport.parkNanos(50000);
                    locks[turn % 2].unlock();
                }
            });
        }
    }

    static void startSwitcher() throws Exception {
        Threads.startVirtual("switcher", () -> {
            for (;;) {
                left(10);
                right(10);
            }
        });
    }

    static void left(int depth) {
        if (depth > 0)
            left(depth - 1);
        else
            rest();
    }

    static void right(int depth) {
        if (depth > 0)
            right(depth - 1);
        else
            rest();
    }

    // A callback pins it, so it sleeps mounted, with its outer frames in the heap.
    static void rest() {
        Thread.yield();
        Native.callBack(() -> LockSupport.parkNanos(3000000));
    }
}

final class Hangs {
    static final class Account {
    }

    static volatile long progress;

    static void transfer(Account from, Account to, CountDownLatch both) throws Exception {
        synchronized (from) {
            meet(both);
            synchronized (to) {
                progress++;
            }
        }
    }

    static void swap(Lock first, Lock second, CountDownLatch both) {
        first.lock();
        meet(both);
        second.lock(); // @java-swap
    }

    static void meet(CountDownLatch all) {
        all.countDown();
        Threads.await(() -> all.getCount() == 0);
    }

    static void deadlockMonitors() {
        Account a = new Account(), b = new Account();
        CountDownLatch both = new CountDownLatch(2);
        Thread first = Threads.start("a to b", () -> transfer(a, b, both));
        Thread second = Threads.start("b to a", () -> transfer(b, a, both));

        Threads.await(() -> both.getCount() == 0 && first.getState() == Thread.State.BLOCKED
                && second.getState() == Thread.State.BLOCKED);
        Threads.start("behind a", Thread.State.BLOCKED, () -> Stage.sleepIn(a));
    }

    static void deadlockLocks() {
        ReentrantLock x = new ReentrantLock(), y = new ReentrantLock();
        CountDownLatch both = new CountDownLatch(2);
        Thread first = Threads.start("x then y", () -> swap(x, y, both));
        Thread second = Threads.start("y then x", () -> swap(y, x, both));

        Threads.await(() -> x.hasQueuedThread(second) && y.hasQueuedThread(first)
                && first.getState() == Thread.State.WAITING
                && second.getState() == Thread.State.WAITING);
    }

    // Minutes in one counted loop, in which C2 leaves no safepoint poll.
    static long grind(int turns) {
        long value = Long.MAX_VALUE;
        for (int turn = 1; turn < turns; turn++) {
            value = Long.MAX_VALUE - value / turn / turn / turn / turn / turn / turn / turn / turn;
            progress = turn;
        }
        return value;
    }

    static void startGrinder() {
        Threads.start("grinder", () -> Cold.countDown(Cold.C2_TURNS,
                turn -> progress = grind(turn == 0 ? Integer.MAX_VALUE : 100) & 1));
        Threads.await(() -> progress > 1000000);
    }
}

final class Faults {
    static String nothing;

    static void writeUnsafely() throws ReflectiveOperationException {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        ((Unsafe) field.get(null)).putInt(0x10L, 1); // @java-unsafe
    }

    static Object hoard() {
        List<long[]> kept = new ArrayList<>();
        for (;;)
            kept.add(new long[1 << 17]); // @java-hoard
    }

    static int recurse() {
        return recurse() + 1;
    }

    // Compiled code finds a rare null by the fault that it causes.
    static int dereference(String text) {
        return text.length();
    }

    static Object dereferenceNull() {
        for (int i = 0; i < 100; i++)
            dereference("text");
        return dereference(nothing);
    }

    static void survive(int count, Class<? extends Throwable> expected, Callable<?> body) {
        int caught = 0;
        for (int i = 0; i < count; i++) {
            try {
                body.call();
            } catch (Throwable e) {
                caught += expected.isInstance(e) ? 1 : 0;
            }
        }
        System.out.println("caught " + caught);
    }
}

public final class Target {
    static void dispatch(String step) throws Exception {
        String[] parts = step.split("=", 2);
        String argument = parts.length > 1 ? parts[1] : "";

        switch (parts[0]) {
        case "sleep":
            Threads.sleep();
            break;
        case "workers":
            Threads.startWorkers(Integer.parseInt(argument));
            break;
        case "stage":
            Stage.startShapes();
            Stage.startStates();
            Stage.startNames();
            break;
        case "load":
            Orders.load(0, argument);
            break;
        case "hot_load":
            Cold.countDown(Cold.C2_TURNS, turn -> Orders.load(turn, argument));
            break;
        case "virtual":
            Virtual.startAll();
            break;
        case "remount":
            Virtual.remount();
            break;
        case "deadlock":
            Hangs.deadlockMonitors();
            Hangs.deadlockLocks();
            break;
        case "lockers":
            Restless.startLockers();
            break;
        case "switcher":
            Restless.startSwitcher();
            break;
        case "grinder":
            Hangs.startGrinder();
            break;
        case "collect":
            System.gc(); // @java-collect
            break;
        case "unsafe":
            Faults.writeUnsafely();
            break;
        case "hoard":
            Faults.hoard();
            break;
        case "catch_nulls":
            Faults.survive(Integer.parseInt(argument), NullPointerException.class,
                    Faults::dereferenceNull);
            break;
        case "catch_overflow":
            Faults.survive(1, StackOverflowError.class, Faults::recurse);
            break;
        case "catch_out_of_memory":
            Faults.survive(1, OutOfMemoryError.class, Faults::hoard);
            break;
        case "throw":
            throw new IllegalStateException("order 17 is closed");
        case "exit":
            System.exit(Integer.parseInt(argument));
            break;
        default:
            Native.runStep(step); // @java-native-step
        }
    }

    static void run(String step) {
        try {
            dispatch(step);
        } catch (Exception e) {
            throw new RuntimeException(step, e);
        }
    }

    public static void main(String[] steps) {
        for (String step : steps)
            run(step); // @java-main
    }
}
