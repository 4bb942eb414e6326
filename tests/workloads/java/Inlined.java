// Spends its time in a loop that is short enough for ART's JIT to inline in its caller.
public class Inlined {
    static int tiny(int value) {
        for (int i = 0; i < 300; i++)
            value = value * 31 + i;
        return value;
    }

    static int caller(int value) {
        return tiny(value) + 1;
    }

    static int batch(int value) {
        for (int i = 0; i < 100; i++)
            value = caller(value);
        return value;
    }

    public static void main(String[] arguments) {
        int value = 0;
        while (dalvik.system.VMDebug.threadCpuTimeNanos() < 1.2e9)
            value = batch(value);
        System.out.println(value);
    }
}
