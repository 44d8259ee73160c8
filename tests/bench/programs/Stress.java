// For each line "KIND EVENTS TURNS", makes that many events, each after so many turns of
// arithmetic, and prints the nanoseconds that all of it took. An argument is the milliseconds to
// sleep at the start. Stress.cs does the same.
import java.util.Scanner;

public final class Stress {
    static long result;

    static long work(long sum, long turns) {
        while (turns-- > 0)
            sum = (sum * 31 + turns) % 1000003;
        return sum;
    }

    static void refuse(long order) {
        throw new IllegalStateException("order " + order + " is closed");
    }

    static void happen(String kind) throws InterruptedException {
        if (kind.equals("collections")) {
            System.gc();
        } else if (kind.equals("exceptions")) {
            try {
                refuse(result);
            } catch (IllegalStateException e) {
                result += e.getMessage().length();
            }
        } else if (kind.equals("threads")) {
            Thread thread = new Thread(() -> result++);
            thread.start();
            thread.join();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        if (arguments.length > 0)
            Thread.sleep(Long.parseLong(arguments[0]));
        System.out.println("started");
        for (Scanner input = new Scanner(System.in); input.hasNext();) {
            String kind = input.next();
            long events = input.nextLong(), turns = input.nextLong(), began = System.nanoTime();

            while (events-- > 0) {
                result = work(result, turns);
                happen(kind);
            }
            System.out.println(System.nanoTime() - began);
        }
    }
}
