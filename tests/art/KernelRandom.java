package perfd;

import java.io.*;
import java.security.*;

/** A part of the class library. Android's random numbers come from Conscrypt, which Debian lacks. */
public final class KernelRandom extends Provider {
    public KernelRandom() {
        super("KernelRandom", 1, "/dev/urandom");
        put("SecureRandom.NativePRNG", Source.class.getName());
    }

    public static final class Source extends SecureRandomSpi {
        @Override
        protected void engineSetSeed(byte[] seed) {} // a seed may only add to what the kernel has

        @Override
        protected void engineNextBytes(byte[] bytes) {
            try (DataInputStream input = new DataInputStream(new FileInputStream("/dev/urandom"))) {
                input.readFully(bytes);
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
        }

        @Override
        protected byte[] engineGenerateSeed(int size) {
            byte[] seed = new byte[size];
            engineNextBytes(seed);
            return seed;
        }
    }
}
