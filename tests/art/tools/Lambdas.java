import static org.objectweb.asm.Opcodes.*;

import java.lang.invoke.LambdaMetafactory;
import java.util.*;
import org.objectweb.asm.*;
import org.objectweb.asm.commons.GeneratorAdapter;
import org.objectweb.asm.commons.Method;
import org.objectweb.asm.tree.*;

/** Turns each lambda into a class. Android cannot do that as it runs, and Debian's dexer does not do it. */
final class Lambdas {
    private static final int MAX_SLOTS = 260; // of the operand stack: 255 of arguments, and a new object

    private final ClassNode host;
    private final List<ClassNode> classes = new ArrayList<>();

    private Lambdas(ClassNode host) {
        this.host = host;
    }

    /** Changes the class, and returns it with the new ones. */
    static List<ClassNode> replace(ClassNode host) {
        Lambdas lambdas = new Lambdas(host);
        host.methods.removeIf(method -> method.name.equals("$deserializeLambda$"));
        for (MethodNode method : List.copyOf(host.methods))
            for (AbstractInsnNode instruction : method.instructions.toArray())
                if (instruction instanceof InvokeDynamicInsnNode site)
                    method.instructions.set(site, lambdas.addClass(site));
        lambdas.classes.add(host);
        return lambdas.classes;
    }

    /** Returns the call that takes the site's place. */
    private MethodInsnNode addClass(InvokeDynamicInsnNode site) {
        ClassNode lambda = new ClassNode();
        lambda.visit(V1_8, ACC_FINAL | ACC_SYNTHETIC, host.name + "$$Lambda" + classes.size(), null, "java/lang/Object",
                     new String[] {Type.getReturnType(site.desc).getInternalName()});
        classes.add(lambda);

        Set<Type> signatures = new LinkedHashSet<>(List.of((Type)site.bsmArgs[0]));
        // altMetafactory goes on with flags, more interfaces and more signatures.
        if (site.bsmArgs.length > 3 && ((int)site.bsmArgs[3] & LambdaMetafactory.FLAG_SERIALIZABLE) != 0)
            lambda.interfaces.add("java/io/Serializable");
        for (int i = 4; i < site.bsmArgs.length; i++) {
            if (site.bsmArgs[i] instanceof Type type && type.getSort() == Type.METHOD)
                signatures.add(type);
            else if (site.bsmArgs[i] instanceof Type type && !lambda.interfaces.contains(type.getInternalName()))
                lambda.interfaces.add(type.getInternalName());
        }

        addFactory(lambda, site);
        Handle body = expose((Handle)site.bsmArgs[1], lambda.name.substring(host.name.length()));
        for (Type signature : signatures)
            addCall(lambda, site, signature, body);
        return new MethodInsnNode(INVOKESTATIC, lambda.name, "capture$", site.desc);
    }

    private static GeneratorAdapter addMethod(ClassNode owner, int access, String name, String descriptor) {
        GeneratorAdapter code = new GeneratorAdapter(access, new Method(name, descriptor), null, null, owner);
        code.visitMaxs(MAX_SLOTS, Type.getArgumentsAndReturnSizes(descriptor) >> 2);
        return code;
    }

    private static void addFactory(ClassNode lambda, InvokeDynamicInsnNode site) {
        GeneratorAdapter code = addMethod(lambda, ACC_PRIVATE, "<init>", "()V");
        code.loadThis();
        code.visitMethodInsn(INVOKESPECIAL, lambda.superName, "<init>", "()V", false);
        code.returnValue();

        Type self = Type.getObjectType(lambda.name);
        code = addMethod(lambda, ACC_STATIC, "capture$", site.desc);
        code.newInstance(self);
        code.dup();
        code.invokeConstructor(self, new Method("<init>", "()V"));
        Type[] captured = Type.getArgumentTypes(site.desc);
        for (int i = 0; i < captured.length; i++) {
            lambda.visitField(ACC_PRIVATE, "captured" + i, captured[i].getDescriptor(), null, null);
            code.dup();
            code.loadArg(i);
            code.putField(self, "captured" + i, captured[i]);
        }
        code.returnValue();
    }

    /** The receiver, if there is one, and the arguments. */
    private static Type[] inputsOf(Handle body) {
        List<Type> inputs = new ArrayList<>(List.of(Type.getArgumentTypes(body.getDesc())));
        if (body.getTag() != H_INVOKESTATIC && body.getTag() != H_NEWINVOKESPECIAL)
            inputs.add(0, Type.getObjectType(body.getOwner()));
        return inputs.toArray(new Type[0]);
    }

    /** Lets another class call what may be private. An instance method must stay so, or it could be overridden. */
    private Handle expose(Handle body, String suffix) {
        int visible = (host.access & ACC_INTERFACE) != 0 ? ACC_PUBLIC : 0;
        if (body.getTag() == H_INVOKESPECIAL) {
            String descriptor = Type.getMethodDescriptor(Type.getReturnType(body.getDesc()), inputsOf(body));
            GeneratorAdapter code = addMethod(host, visible | ACC_STATIC | ACC_SYNTHETIC, "access" + suffix, descriptor);
            code.loadArgs();
            invoke(code, body);
            code.returnValue();
            return new Handle(H_INVOKESTATIC, host.name, code.getName(), descriptor, visible != 0);
        }
        for (MethodNode method : host.methods)
            if ((method.access & ACC_PRIVATE) != 0 && body.getOwner().equals(host.name) &&
                body.getName().equals(method.name) && body.getDesc().equals(method.desc))
                method.access = method.access & ~ACC_PRIVATE | visible;
        return body;
    }

    private static void invoke(GeneratorAdapter code, Handle body) {
        int opcode = switch (body.getTag()) {
            case H_INVOKESTATIC -> INVOKESTATIC;
            case H_INVOKEVIRTUAL -> INVOKEVIRTUAL;
            case H_INVOKEINTERFACE -> INVOKEINTERFACE;
            default -> INVOKESPECIAL;
        };
        code.visitMethodInsn(opcode, body.getOwner(), body.getName(), body.getDesc(), body.isInterface());
    }

    private static void addCall(ClassNode lambda, InvokeDynamicInsnNode site, Type signature, Handle body) {
        GeneratorAdapter code = addMethod(lambda, ACC_PUBLIC, site.name, signature.getDescriptor());
        Type result = Type.getReturnType(body.getDesc());
        if (body.getTag() == H_NEWINVOKESPECIAL) {
            result = Type.getObjectType(body.getOwner());
            code.newInstance(result);
            code.dup();
        }
        Type[] captured = Type.getArgumentTypes(site.desc), inputs = inputsOf(body);
        for (int i = 0; i < captured.length; i++) {
            code.loadThis();
            code.getField(Type.getObjectType(lambda.name), "captured" + i, captured[i]);
        }
        Type[] erased = signature.getArgumentTypes(), declared = ((Type)site.bsmArgs[2]).getArgumentTypes();
        for (int i = 0; i < erased.length; i++) {
            code.loadArg(i);
            convert(code, erased[i], declared[i]);
            convert(code, declared[i], inputs[captured.length + i]);
        }
        invoke(code, body);
        if (signature.getReturnType() != Type.VOID_TYPE)
            convert(code, result, signature.getReturnType());
        code.returnValue();
    }

    private static void convert(GeneratorAdapter code, Type from, Type to) {
        boolean fromObject = from.getSort() >= Type.ARRAY, toObject = to.getSort() >= Type.ARRAY;
        if (from.equals(to))
            return;
        if (fromObject && toObject) {
            code.checkCast(to);
        } else if (toObject) {
            code.valueOf(from);
        } else if (!fromObject) {
            code.cast(from, to);
        } else if (from.equals(Type.getType(Character.class))) {
            code.unbox(Type.CHAR_TYPE);
            code.cast(Type.CHAR_TYPE, to);
        } else {
            code.unbox(to);
        }
    }
}
