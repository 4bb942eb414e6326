// Sleeps in Java methods: one thread for good, and one by turns.
public class Sleeper {
    static void sleep(long milliseconds) {
        try {
            Thread.sleep(milliseconds);
        } catch (InterruptedException unexpected) {
            throw new IllegalStateException(unexpected);
        }
    }

    static void forGood() {
        sleep(Integer.MAX_VALUE);
    }

    static void byTurns() {
        for (;;)
            sleep(5);
    }

    public static void main(String[] arguments) throws InterruptedException {
        Thread thread = new Thread(Sleeper::forGood);
        thread.start();
        while (thread.getState() != Thread.State.TIMED_WAITING)
            Thread.sleep(1);
        System.out.println("ready");
        byTurns();
    }
}
