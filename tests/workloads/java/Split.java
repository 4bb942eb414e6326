// Split SECONDS: spends about 60%, 30% and 10% of that much CPU time under large, medium and small, and prints the
// nanoseconds that each really took. With 0, it says "ready" once it is warm, and runs until it is killed.
package app;

import dalvik.system.VMDebug;

public class Split {
    static int state = 1, length;

    // Too long to be inlined. Its three callers are not.
    static void spin(int turns) {
        int value = state;
        for (int i = 0; i < turns; i++) {
            value = value * 31 + (value >>> 7) + i;
            value = value * 33 + (value >>> 5) + i;
            value = value * 35 + (value >>> 3) + i;
            value = value * 37 + (value >>> 1) + i;
        }
        state = value;
    }

    static long large() {
        long start = VMDebug.threadCpuTimeNanos();
        for (int i = 0; i < 60; i++)
            spin(length);
        return VMDebug.threadCpuTimeNanos() - start;
    }

    static long medium() {
        long start = VMDebug.threadCpuTimeNanos();
        for (int i = 0; i < 30; i++)
            spin(length);
        return VMDebug.threadCpuTimeNanos() - start;
    }

    static long small() {
        long start = VMDebug.threadCpuTimeNanos();
        for (int i = 0; i < 10; i++)
            spin(length);
        return VMDebug.threadCpuTimeNanos() - start;
    }

    static long[] run(double seconds) {
        long[] spent = new long[3];
        while (spent[0] + spent[1] + spent[2] < seconds * 1e9) {
            // Rounds of one length could fall into step with the sampling.
            length = 100 + (state >>> 8) % 400;
            spent[0] += large();
            spent[1] += medium();
            spent[2] += small();
        }
        return spent;
    }

    public static void main(String[] arguments) {
        double seconds = Double.parseDouble(arguments[0]);
        if (seconds == 0) {
            run(0.5);
            System.out.println("ready");
            run(Double.POSITIVE_INFINITY);
        }
        long[] spent = run(seconds);
        System.out.println(spent[0] + " " + spent[1] + " " + spent[2]);
        System.exit(0);
    }
}
