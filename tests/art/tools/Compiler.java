import static org.objectweb.asm.Opcodes.*;

import java.io.*;
import java.nio.file.*;
import java.util.*;
import javax.tools.*;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.tree.ClassNode;

/** Compiler LIBRARY FILE.java JAR: compiles against Android's class library, and prints the class to run. */
final class Compiler {
    public static void main(String[] arguments) throws IOException {
        Path source = Path.of(arguments[1]);
        List<byte[]> classes = compile(arguments[0], source);
        String main = mainClass(classes, source.getFileName().toString().replaceFirst("\\.java$", ""));
        if (main == null) {
            System.err.println(source + " has no class with `public static void main(String[])`");
            System.exit(1);
        }
        Dexer.write(Path.of(arguments[2]), classes, Map.of());
        System.out.write(main.replace('/', '.').getBytes("UTF-8"));
        System.out.println();
    }

    private static List<byte[]> compile(String library, Path source) {
        JavaCompiler javac = ToolProvider.getSystemJavaCompiler();
        List<ByteArrayOutputStream> outputs = new ArrayList<>();
        JavaFileManager files = new ForwardingJavaFileManager<>(javac.getStandardFileManager(null, null, null)) {
            @Override
            public JavaFileObject getJavaFileForOutput(Location location, String name, JavaFileObject.Kind kind,
                                                       FileObject sibling) {
                ByteArrayOutputStream output = new ByteArrayOutputStream();
                outputs.add(output);
                return new SimpleJavaFileObject(source.toUri(), kind) {
                    @Override
                    public OutputStream openOutputStream() {
                        return output;
                    }
                };
            }
        };
        JavaFileObject input = new SimpleJavaFileObject(source.toUri(), JavaFileObject.Kind.SOURCE) {
            @Override
            public CharSequence getCharContent(boolean ignoreErrors) throws IOException {
                return Files.readString(source);
            }

            // As with `java FILE`, the file need not be named for its class.
            @Override
            public boolean isNameCompatible(String name, Kind kind) {
                return !name.endsWith("-info");
            }
        };
        List<String> options = List.of("-source", "8", "-target", "8", "-bootclasspath", library, "-classpath", library,
                                       "-proc:none", "-nowarn", "-XDsuppressNotes");
        if (!javac.getTask(null, files, null, options, null, List.of(input)).call()) {
            System.err.println("The language is Java 8, and the class library is Android 10's.");
            System.exit(1);
        }
        return outputs.stream().map(ByteArrayOutputStream::toByteArray).toList();
    }

    /** The one that is named as the file is, or else the first that can be run; or null. */
    private static String mainClass(List<byte[]> classes, String preferred) {
        String found = null;
        for (byte[] bytes : classes) {
            ClassNode node = new ClassNode();
            new ClassReader(bytes).accept(node, ClassReader.SKIP_CODE);
            boolean hasMain = node.methods.stream().anyMatch(method
                -> method.name.equals("main") && method.desc.equals("([Ljava/lang/String;)V") &&
                   (~method.access & (ACC_PUBLIC | ACC_STATIC)) == 0);
            if (hasMain && (found == null || ("/" + node.name).endsWith("/" + preferred)))
                found = node.name;
        }
        return found;
    }
}
