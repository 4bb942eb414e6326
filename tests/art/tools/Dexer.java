import com.android.dx.cf.direct.DirectClassFile;
import com.android.dx.cf.direct.StdAttributeFactory;
import com.android.dx.command.dexer.DxContext;
import com.android.dx.dex.DexOptions;
import com.android.dx.dex.cf.CfOptions;
import com.android.dx.dex.cf.CfTranslator;
import com.android.dx.dex.code.PositionList;
import com.android.dx.dex.file.DexFile;
import java.io.IOException;
import java.nio.file.*;
import java.util.*;
import java.util.zip.*;
import org.objectweb.asm.*;
import org.objectweb.asm.tree.*;

/** Dexer FOLDER JAR: turns a folder of classes and resources into a jar that ART can load. */
final class Dexer {
    private static final int ANDROID_10 = 29;

    public static void main(String[] arguments) throws IOException {
        Path folder = Path.of(arguments[0]);
        List<byte[]> classes = new ArrayList<>();
        Map<String, byte[]> resources = new TreeMap<>();
        for (Path file : Files.walk(folder).filter(Files::isRegularFile).sorted().toList()) {
            if (file.toString().endsWith(".class"))
                classes.add(Files.readAllBytes(file));
            else
                resources.put(folder.relativize(file).toString(), Files.readAllBytes(file));
        }
        write(Path.of(arguments[1]), classes, resources);
    }

    static void write(Path path, List<byte[]> classes, Map<String, byte[]> resources) throws IOException {
        byte[] dex = translate(classes);
        try (ZipOutputStream jar = new ZipOutputStream(Files.newOutputStream(path))) {
            jar.putNextEntry(mappableEntry(dex));
            jar.write(dex);
            for (Map.Entry<String, byte[]> resource : resources.entrySet()) {
                jar.putNextEntry(new ZipEntry(resource.getKey()));
                jar.write(resource.getValue());
            }
        }
    }

    /** Stored, and padded to start at byte 48, so that ART uses it in place as it does in an APK. */
    private static ZipEntry mappableEntry(byte[] dex) {
        CRC32 sum = new CRC32();
        sum.update(dex);
        ZipEntry entry = new ZipEntry("classes.dex");
        entry.setMethod(ZipEntry.STORED);
        entry.setSize(dex.length);
        entry.setCrc(sum.getValue());
        entry.setExtra(new byte[7]);
        return entry;
    }

    private static byte[] translate(List<byte[]> classes) throws IOException {
        DexOptions options = new DexOptions();
        options.minSdkVersion = ANDROID_10;
        CfOptions translation = new CfOptions();
        translation.optimize = true;
        translation.positionInfo = PositionList.LINES;
        DexFile dex = new DexFile(options);
        DxContext context = new DxContext();
        for (byte[] original : classes) {
            ClassNode host = new ClassNode();
            new ClassReader(original).accept(host, ClassReader.SKIP_FRAMES);
            host.methods.forEach(Dexer::useOldBufferMethods);
            for (ClassNode node : Lambdas.replace(host)) {
                ClassWriter writer = new ClassWriter(0);
                node.accept(writer);
                byte[] bytes = writer.toByteArray();
                DirectClassFile file = new DirectClassFile(bytes, node.name + ".class", true);
                file.setAttributeFactory(StdAttributeFactory.THE_ONE);
                dex.add(CfTranslator.translate(context, file, bytes, translation, options, dex));
            }
        }
        return dex.toDex(null, false);
    }

    /** Debian compiled ICU against Java 9, where these return the kind of buffer that they are called on. */
    private static void useOldBufferMethods(MethodNode method) {
        for (AbstractInsnNode instruction : method.instructions.toArray()) {
            if (instruction instanceof MethodInsnNode call && call.owner.matches("java/nio/\\w+Buffer") &&
                call.name.matches("clear|flip|limit|mark|position|reset|rewind") && call.desc.endsWith(call.owner + ";")) {
                call.desc = call.desc.replace(call.owner, "java/nio/Buffer");
                method.instructions.insert(call, new TypeInsnNode(Opcodes.CHECKCAST, call.owner));
            }
        }
    }
}
