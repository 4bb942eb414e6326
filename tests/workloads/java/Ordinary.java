// Prints its arguments, and a line for each part of the language and library that needs help to run on ART here.
package some.where;

import java.io.Serializable;
import java.math.BigInteger;
import java.text.DecimalFormat;
import java.util.*;
import java.util.concurrent.*;
import java.util.function.*;
import java.util.stream.*;

public class Ordinary {
    private long twice(long value) {
        return 2 * value;
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println(String.join("|", arguments));
        System.out.println(String.format("%,d %.2f %s", 1234567, Math.sqrt(2), "é".toUpperCase()));
        System.out.println("a1b22".replaceAll("\\d+", "#") + " " + new DecimalFormat("#,##0.0").format(1234.56));
        System.out.println(BigInteger.TEN.pow(20).add(BigInteger.ONE));
        System.out.println(Stream.of("bb", "a", "ccc").sorted(Comparator.comparing(String::length)).collect(Collectors.toList()));

        Function<Character, Long> widened = new Ordinary()::twice;
        double captured = 0.5;
        IntToDoubleFunction marked = (IntToDoubleFunction & Serializable) value -> value + captured;
        System.out.println(widened.apply('a') + " " + marked.applyAsDouble(1) + " " + (marked instanceof Serializable));
        System.out.println(CompletableFuture.supplyAsync(ArrayList<String>::new).get());
        byte[] digest = java.security.MessageDigest.getInstance("MD5").digest(new byte[0]);
        System.out.println(new BigInteger(1, digest).toString(16) + " " + UUID.randomUUID().version());
        System.exit(3);
    }
}
