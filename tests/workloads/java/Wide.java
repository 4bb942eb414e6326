// Wide [THREADS]: an app's kind of work, spread over much of the class library, in many distinct stacks. It says
// "ready" after one round, and runs until it is killed.
package app;

import java.io.*;
import java.math.*;
import java.nio.charset.StandardCharsets;
import java.text.SimpleDateFormat;
import java.time.*;
import java.util.*;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.ToIntFunction;
import java.util.regex.*;
import java.util.stream.*;
import java.util.zip.*;
import javax.xml.parsers.DocumentBuilderFactory;
import org.json.*;

public class Wide {
    interface Job {
        Object run(Wide wide) throws Exception;
    }

    static final Job[] JOBS = {Wide::json,  Wide::xml,    Wide::streams,   Wide::maps,     Wide::text,
                               Wide::dates, Wide::numbers, Wide::serialize, Wide::compress, Wide::layout};
    static final Pattern WORD = Pattern.compile("([a-f]+)(\\d*)");
    static volatile Object sink;

    final Random random;

    Wide(int seed) {
        random = new Random(seed);
    }

    List<String> words(int count) {
        return random.ints(count, 0, 1 << 20).mapToObj(Integer::toHexString).collect(Collectors.toList());
    }

    Object tree(int depth) throws JSONException {
        if (depth == 0)
            return random.nextBoolean() ? words(1).get(0) : random.nextDouble();
        JSONObject object = new JSONObject();
        for (String key : words(1 + random.nextInt(3)))
            object.put(key, random.nextBoolean() ? tree(depth - 1) : new JSONArray().put(tree(depth - 1)));
        return object;
    }

    Object json() throws JSONException {
        return new JSONObject(tree(4).toString()).toString(2);
    }

    Object xml() throws Exception {
        String text = words(30).stream().reduce("", (inner, word) -> "<n id='" + word + "'>" + inner + "<leaf/></n>");
        InputStream input = new ByteArrayInputStream(text.getBytes(StandardCharsets.UTF_8));
        return DocumentBuilderFactory.newInstance().newDocumentBuilder().parse(input).getElementsByTagName("leaf");
    }

    Object streams() {
        return words(200)
            .stream()
            .filter(word -> word.length() > 3)
            .distinct()
            .sorted(Comparator.comparing(String::length).thenComparing(Comparator.reverseOrder()))
            .collect(Collectors.groupingBy(word -> word.charAt(0), TreeMap::new, Collectors.joining(",")));
    }

    Object maps() {
        List<Map<String, Integer>> maps =
            Arrays.asList(new HashMap<>(), new TreeMap<>(), new LinkedHashMap<>(), new ConcurrentSkipListMap<>());
        for (String word : words(100))
            maps.forEach(map -> map.merge(word.substring(word.length() / 2), 1, Integer::sum));
        return new PriorityQueue<>(maps.get(random.nextInt(maps.size())).keySet()).poll();
    }

    Object text() {
        StringBuilder out = new StringBuilder();
        for (Matcher found = WORD.matcher(String.join(" ", words(20))); found.find();)
            out.append(String.format("%-8s %5d %.2f%n", found.group(1).toUpperCase(), found.start(), random.nextFloat()));
        return out;
    }

    Object dates() {
        Instant time = Instant.ofEpochSecond(random.nextInt(Integer.MAX_VALUE));
        return new SimpleDateFormat("EEE d MMM yyyy HH:mm").format(Date.from(time)) +
            OffsetDateTime.parse(time.atOffset(ZoneOffset.UTC).plusMonths(7).toString());
    }

    Object numbers() {
        BigDecimal sum = BigDecimal.ZERO;
        for (int i = 1; i < 20; i++)
            sum = sum.add(new BigDecimal(new BigInteger(90, random)).divide(BigDecimal.valueOf(i), MathContext.DECIMAL128));
        return sum.toString();
    }

    Object serialize() throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            out.writeObject(new TreeMap<>(Collections.singletonMap("words", new LinkedList<>(words(30)))));
        }
        return new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
    }

    Object compress() throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (PrintWriter out = new PrintWriter(new GZIPOutputStream(bytes))) {
            words(100).forEach(out::println);
        }
        return Base64.getEncoder().encodeToString(bytes.toByteArray());
    }

    // Deep and ever different, as the measuring of nested views is.
    int measure(int depth) {
        if (depth == 0)
            return words(4).hashCode();
        ToIntFunction<Integer> child = this::measure;
        switch (random.nextInt(3)) {
        case 0:
            return measure(depth - 1) + 1;
        case 1:
            return Optional.of(depth - 1).map(this::measure).get();
        default:
            return Stream.of(depth - 1, depth / 3).mapToInt(child).sum();
        }
    }

    Object layout() {
        return measure(14);
    }

    void round() {
        try {
            for (Job job : JOBS)
                sink = job.run(this);
        } catch (Exception error) {
            throw new IllegalStateException(error);
        }
    }

    void work() {
        for (;;)
            round();
    }

    public static void main(String[] arguments) {
        new Wide(0).round();
        for (int i = 1; i < (arguments.length > 0 ? Integer.parseInt(arguments[0]) : 1); i++)
            new Thread(new Wide(i)::work, "worker-" + i).start();
        System.out.println("ready");
        new Wide(0).work();
    }
}
